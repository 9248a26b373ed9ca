// The emulated GPU must catch the faults that it is there to catch.
#include <array>
#include <cmath>

#include <gmock/gmock.h>

#include <fusedstep/ctest/support/arrays.hpp>
#include <fusedstep/ctest/support/refusal.hpp>
#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/emulator/gpu.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>

namespace fusedstep::test {
namespace {

namespace emulator = detail::emulator;

TEST(EmulatedGpu, KeepsTheHostOutOfItsMemory) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const Executor gpu = Executor::emulated_gpu();
  Arrays arrays(gpu);
  const Tensor values = arrays.add({1});
  ASSERT_EQ(arrays.read(values), Values{1});
  EXPECT_DEATH(*static_cast<volatile float*>(values.data()) = 2, "");

  float on_host = 0;
  EXPECT_THAT(refusal_of([&] { return Optimizer(gpu, {Tensor(&on_host, 1)}, "sgd"); }),
              testing::HasSubstr("is in memory that EmulatedGpu cannot reach"));
  EXPECT_FALSE(Executor::host().can_reach(values.data()));
}

TEST(EmulatedGpu, WorksOnlyWhenItIsWaitedFor) {
  const Executor gpu = Executor::emulated_gpu();
  Arrays arrays(gpu);
  float copy = 0;
  detail::copy_in_order(gpu, &copy, arrays.add({1}).data(), sizeof(copy));
  EXPECT_EQ(copy, 0);
  gpu.fence();
  EXPECT_EQ(copy, 1);
}

TEST(EmulatedGpu, LetsLanesReadEachOtherInEitherOrder) {
  using Seen = std::array<std::uint64_t, 32>;
  const auto pass_round = [](const void* seen, int lane, std::int64_t /*item*/) {
    std::uint64_t word = lane;
    for (int turn = 0; turn < 5; ++turn) word = emulator::all_gather(word).words[(lane + 1) % 32];
    (**static_cast<Seen* const*>(seen))[lane] = word;
  };
  for (const std::int64_t item : {0, 1}) {
    Seen seen{};
    Seen* const place = &seen;
    ASSERT_TRUE(emulator::run_lanes(pass_round, &place, item));
    for (int lane = 0; lane < 32; ++lane) EXPECT_EQ(seen[lane], (lane + 5) % 32);
  }
}

TEST(EmulatedGpu, ReportsALaneThatSkipsAShuffle) {
  const Executor gpu = Executor::emulated_gpu();
  const auto without_one = [](const void* absent, int lane, std::int64_t /*item*/) {
    if (lane != *static_cast<const int*>(absent)) emulator::all_gather(0);
  };
  for (const int absent : {0, 7, 31}) {
    emulator::enqueue_kernel({gpu, "faulty", 1}, without_one, &absent, sizeof absent);
    EXPECT_EQ(failure_of([&] { gpu.fence(); }), "in faulty, the lanes of a warp did not all meet");
  }
  EXPECT_NO_THROW(gpu.fence());
}

/// In each of two rounds, 64 threads store a value in shared memory and add up a neighbour's.
struct NeighbourSums {
  static constexpr int threads = 64;
  using Sums = std::array<float, threads>;

  bool barrier_after_store = true, barrier_after_load = true;
  int idle_thread = -1;  ///< This one stores nothing.
  Sums* sums = nullptr;

  static void run_thread(const void* erased, int thread, std::int64_t /*item*/) {
    const auto& self = *static_cast<const NeighbourSums*>(erased);
    auto* const shared = static_cast<float*>(emulator::shared_memory(sizeof(Sums)));
    for (const int round : {100, 200}) {
      if (thread != self.idle_thread) shared[thread] = static_cast<float>(round + thread);
      if (self.barrier_after_store) emulator::all_gather(0);
      (*self.sums)[thread] += shared[thread ^ 32];
      if (self.barrier_after_load) emulator::all_gather(0);
    }
  }

  Sums run(std::int64_t item) {
    Sums found{};
    sums = &found;
    EXPECT_TRUE(emulator::run_lanes(&run_thread, this, item, threads));
    sums = nullptr;
    return found;
  }
};

TEST(EmulatedGpu, ExposesAMissingBarrierAndUnwrittenSharedMemory) {
  NeighbourSums::Sums right{};
  for (int i = 0; i < NeighbourSums::threads; ++i)
    right[i] = static_cast<float>(300 + 2 * (i ^ 32));
  for (const std::int64_t item : {0, 1}) {
    EXPECT_EQ(NeighbourSums{}.run(item), right);
    // The right value of the item before must not be left there.
    EXPECT_TRUE(std::isnan(NeighbourSums{.idle_thread = 5}.run(item)[5 ^ 32]));
    EXPECT_NE(NeighbourSums{.barrier_after_store = false}.run(item), right);
    EXPECT_NE(NeighbourSums{.barrier_after_load = false}.run(item), right);
  }
}

TEST(EmulatedGpu, ReportsAThreadThatSkipsABarrier) {
  const Executor gpu = Executor::emulated_gpu();
  const auto without_one = [](const void* absent, int thread, std::int64_t /*item*/) {
    if (thread != *static_cast<const int*>(absent)) emulator::all_gather(0);
  };
  for (const int absent : {0, 40, 255}) {
    emulator::enqueue_kernel({gpu, "faulty", 1}, without_one, &absent, sizeof absent, 256);
    EXPECT_EQ(failure_of([&] { gpu.fence(); }),
              "in faulty, the threads of a block did not all meet");
  }
}

}  // namespace
}  // namespace fusedstep::test
