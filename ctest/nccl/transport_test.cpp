// The NCCL transport: on GPUs in a build that has it, and otherwise against the stand-in.
#include <array>
#include <chrono>
#include <cstdlib>
#include <set>
#include <thread>

#include <gmock/gmock.h>

#include <fusedstep/comm/nccl_transport.hpp>
#include <fusedstep/ctest/comm/checked.hpp>
#include <fusedstep/ctest/comm/scaled_run.hpp>
#include <fusedstep/ctest/support/refusal.hpp>

#ifdef FUSEDSTEP_NCCL_STAND_IN
#include <fusedstep/ctest/nccl/stand_in.hpp>
#else
#include <cuda_runtime_api.h>
#include <unistd.h>
#endif

namespace fusedstep::test {
namespace {

using testing::Each;
using testing::HasSubstr;

class Nccl : public testing::Test {
 protected:
  std::shared_ptr<Transport> connect(double timeout = 120) const {
    return nccl_transport(world(), gpu, {timeout});
  }

#ifdef FUSEDSTEP_NCCL_STAND_IN
  const Executor gpu = Executor::emulated_gpu();
#else
  void SetUp() override {
    if (std::getenv("NCCL_HOSTID") != nullptr) return;
    int device = 0;
    std::array<char, 32> bus{};
    std::array<char, 256> host{};
    ASSERT_EQ(cudaGetDevice(&device), cudaSuccess);
    ASSERT_EQ(cudaDeviceGetPCIBusId(bus.data(), static_cast<int>(bus.size()), device), cudaSuccess);
    ASSERT_EQ(gethostname(host.data(), host.size() - 1), 0);
    const auto all = detail::gather_text(*world(), std::string(host.data()) + bus.data());
    if (std::set(all.begin(), all.end()).size() < all.size())
      GTEST_SKIP() << "ranks share a GPU; scripts/check-gpu gets round that";
  }

  const Executor gpu = Executor::preferred();
#endif
  const int rank = world()->rank(), size = world()->size();
};

TEST_F(Nccl, CarriesSumsToTheReferencesBits) {
  const auto transport = connect();
  Random random(5);
  for (const char* codec : {"exact", "sign", "int4"}) {
    check_random_sum<float, AllReduce>(gpu, find_codec(codec), 3, random, transport);
    check_random_sum<double, ReduceScatter>(gpu, find_codec(codec), 2, random, transport);
  }
}

TEST_F(Nccl, CarriesMessagesOfAnyLengths) {
  const auto transport = connect();
  const auto values_for = [](int from, int to) {
    return Values((from + 2 * to) % 3 * 1001, static_cast<float>(10 * from + to));
  };
  Arrays arrays(gpu);
  std::vector<Message> sends;
  std::vector<Message> receives;
  std::vector<std::pair<Tensor, Values>> expected;
  for (int peer = 0; peer < size; ++peer) {
    if (peer == rank) continue;
    const Tensor sent = arrays.add(values_for(rank, peer), 1);
    const Tensor buffer = arrays.add(Values(values_for(peer, rank).size()), 3);
    sends.push_back({peer, static_cast<std::byte*>(sent.data()), sent.bytes()});
    receives.push_back({peer, static_cast<std::byte*>(buffer.data()), buffer.bytes()});
    expected.emplace_back(buffer, values_for(peer, rank));
  }
  transport->start(gpu, 0, sends, receives);
  EXPECT_TRUE(transport->ready(0));
  transport->finish(gpu, 0);
  for (const auto& [buffer, values] : expected) EXPECT_EQ(arrays.read(buffer), values);
  EXPECT_TRUE(arrays.guards_intact());
}

TEST_F(Nccl, SumsNatively) {
  const auto transport = connect();
  for (const DataType type : {DataType::f32, DataType::f64}) {
    Arrays arrays(gpu);
    const Tensor mine = arrays.add_as(type, Values(1001, static_cast<float>(rank + 1)));
    const Tensor result = arrays.add_as(type, Values(1001));
    transport->native_sum(mine, result);
    EXPECT_THAT(arrays.read(result), Each(size * (size + 1) / 2));
  }
}

TEST_F(Nccl, TrainsAsCpusDoAndNeverWaitsForTheGpu) {
  const auto transport = connect();
  for (const bool asynchronous : {false, true}) {
    const ScaledRun found = run_scaled(gpu, transport, asynchronous);
    expect_same_run(found, run_scaled(Executor::host(), world(), asynchronous));
    EXPECT_EQ(found.waits, 0);
  }
}

TEST_F(Nccl, LetsAHostWaitForItsGpuAndThenForOtherHostsAfterAStart) {
  Arrays arrays(gpu);
  const Tensor values = arrays.add(Values(1001, 1));
  AllReduce sum(gpu, connect(30), {values.size()}, {.guard = true});
  if (rank == size - 1) std::this_thread::sleep_for(std::chrono::milliseconds(100));
  sum.start({values});
  gpu.fence();
  detail::gather(*world(), 0);
  EXPECT_FALSE(sum.wait().skipped());
  EXPECT_THAT(arrays.read(values), Each(size));
}

TEST_F(Nccl, IsRefusedByAllIfOneRankHasNoGpu) {
  EXPECT_THAT(
      refusal_of(
          [&] { return nccl_transport(world(), rank == size - 1 ? Executor::host() : gpu); }),
      HasSubstr("NCCL needs a CUDA GPU on every rank, but rank " + std::to_string(size - 1)));
  EXPECT_THAT(refusal_of([&] { return connect(-1); }), HasSubstr("the time-out is -1"));
}

TEST_F(Nccl, GivesUpOnARankThatNeverComes) {
  if (size == 1) GTEST_SKIP() << "this needs several ranks";
  Arrays arrays(gpu);
  const Tensor values = arrays.add(Values(1001, 1));
  // A real NCCL takes seconds to connect.
  const auto transport = connect(gpu.is_emulated() ? 1 : 15);
  const auto sum = [&] {
    transport->native_sum(values, values);
    gpu.fence();
  };
  sum();
  if (rank != size - 1) {
    EXPECT_THAT(failure_of(sum), testing::ContainsRegex("timed out after|NCCL failed"));
    EXPECT_NO_THROW(gpu.fence());
    EXPECT_THROW(detail::gather(*transport, 0), std::runtime_error);
  }
  detail::gather(*world(), 0);
}

#ifdef FUSEDSTEP_NCCL_STAND_IN
TEST_F(Nccl, AbortsAfterAnErrorAndLetsNoResultPass) {
  Arrays arrays(gpu);
  const Tensor values = arrays.add(Values(1001, 1));
  const int aborts = nccl_aborts();
  connect().reset();
  ASSERT_EQ(nccl_aborts(), aborts);

  const auto transport = connect(0);
  break_next_nccl_group();
  transport->native_sum(values, values);
  EXPECT_THAT(failure_of([&] { arrays.read(values); }), HasSubstr("a peer has gone"));
  EXPECT_EQ(nccl_aborts(), aborts + 1);
  const int groups = nccl_groups();
  EXPECT_THAT(failure_of([&] { transport->native_sum(values, values); }),
              HasSubstr("a peer has gone"));
  EXPECT_EQ(nccl_groups(), groups);
}

TEST_F(Nccl, ClosesItsGroupAfterACallIsRefused) {
  Arrays arrays(gpu);
  const Tensor values = arrays.add(Values(1, 1));
  const std::vector<Message> astray{{size, static_cast<std::byte*>(values.data()), 4}};
  EXPECT_THAT(failure_of([&] { connect()->start(gpu, 0, astray, {}); }),
              HasSubstr("ncclSend failed"));
  connect()->native_sum(values, values);
  EXPECT_THAT(arrays.read(values), Each(size));
}
#endif

}  // namespace
}  // namespace fusedstep::test
