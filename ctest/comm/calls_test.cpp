#include <atomic>
#include <cstdlib>
#include <new>

#include <gmock/gmock.h>

#include <fusedstep/comm/distributed_optimizer.hpp>
#include <fusedstep/ctest/comm/checked.hpp>
#include <fusedstep/ctest/support/refusal.hpp>

namespace {
std::atomic<std::int64_t> allocations = 0;
}

// NOLINTBEGIN(*-no-malloc)
[[gnu::noinline]] void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes + 1)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(bytes + 1);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
  std::free(memory);
}
// NOLINTEND(*-no-malloc)

namespace fusedstep::test {
namespace {

using testing::Each;
using testing::HasSubstr;

TEST(Calls, AllocateNothing) {
  Values values(300'000, 1);
  for (const Link link : {Link::messages, Link::windows}) {
    const std::int64_t at_start = allocations;
    AllReduce all_reduce(Executor::host(), world(link), {299'990, 10},
                         {.codec = "int8",
                          .reduction = Reduction::mean,
                          .guard = true,
                          .bucket_bytes = 200'000,
                          .encoding = {.exact_below = 100},
                          .groups = {world()->size()}});
    const std::int64_t when_built = allocations;
    for (int call = 0; call < 20; ++call)
      all_reduce.run({Tensor(values.data(), 299'990), Tensor(&values[299'990], 10)});
    EXPECT_EQ(allocations, when_built);
    EXPECT_GT(when_built, at_start);
  }
}

TEST(Calls, AllocateNothingFor16BitTensors) {
  Arrays arrays(Executor::host());
  const std::vector tensors{arrays.add_as(DataType::f16, Values(30'000, 1))};
  for (const DataType type : {DataType::f32, DataType::f16}) {
    AllReduce all_reduce(Executor::host(), world(), {30'000},
                         {.codec = "int8", .guard = type == DataType::f16, .type = type});
    const std::int64_t when_built = allocations;
    all_reduce.run(tensors);
    EXPECT_EQ(allocations, when_built);
  }
}

TEST(Calls, AllocateNothingWithoutCopies) {
  Values values(300'000, 0);
  for (const Link link : {Link::messages, Link::windows}) {
    AllReduce all_reduce(Executor::host(), world(link), {299'990, 10});
    const std::int64_t when_built = allocations;
    for (int call = 0; call < 20; ++call)
      all_reduce.run({Tensor(values.data(), 299'990), Tensor(&values[299'990], 10)});
    EXPECT_EQ(allocations, when_built);
  }
}

TEST(Calls, OfAStepAllocateNothingEvenToUndoAnOverflow) {
  Arrays arrays(Executor::host());
  const std::vector weights{arrays.add_as(DataType::f16, Values(100)),
                            arrays.add_as(DataType::f16, Values(100))};
  const std::vector fine(2, arrays.add(Values(100, 1)));
  const std::vector large(2, arrays.add(Values(100, 1e5F)));
  DistributedOptimizer optimizer(Optimizer(Executor::host(), weights, "sgd", {}, {.guard = true}),
                                 world(), {.exchange = {.codec = "int8"}});
  const auto overlapped_step = [&](const std::vector<Tensor>& gradients) {
    const WorkerBatch batch{gradients};
    optimizer.begin_step({&batch, 1});
    optimizer.gradients_ready({1});
    optimizer.step({&batch, 1});
  };
  overlapped_step(fine);
  const std::int64_t before = allocations;
  optimizer.inner().set_lr(0.5);
  optimizer.step(fine);
  overlapped_step(large);
  EXPECT_EQ(allocations, before);
  EXPECT_TRUE(optimizer.last().overflowed);
}

TEST(Calls, ThatAreInFlightTogetherEndWhicheverIsAwaitedFirst) {
  for (const Link link : {Link::messages, Link::small_windows}) {
    const auto transport = delayed(world(link));
    std::vector<AllReduce> sums;
    std::vector<Values> values;
    for (const std::int64_t size : {50'000, 3, 20'000}) {
      sums.emplace_back(Executor::host(), transport, Sizes{size},
                        AllReduceOptions{.bucket_bytes = 16'384});
      values.emplace_back(size, static_cast<float>(values.size() + 1));
    }
    for (int i = 0; i < 3; ++i) sums[i].start({Tensor(values[i].data(), values[i].size())});
    for (int turn = 0; turn < 3; ++turn) {
      const int i = (turn + transport->rank()) % 3;
      sums[i].wait();
      EXPECT_THAT(values[i], Each((i + 1) * transport->size()));
    }
  }
}

TEST(Calls, EndByProgressAlone) {
  Values values(100'000, 1);
  AllReduce sum(Executor::host(), world(), {100'000}, {.guard = true, .bucket_bytes = 32'768});
  sum.time_stages(true);
  sum.start({Tensor(values.data(), values.size())});
  while (!sum.progress()) continue;
  EXPECT_THAT(values, Each(world()->size()));
  EXPECT_GT(sum.stage_times().codec(), 0);
}

TEST(Calls, DoNotWaitForALateRankUntilAsked) {
  const auto transport = world();
  if (transport->size() == 1) GTEST_SKIP() << "this needs several ranks";
  float value = 1;
  AllReduce sum(Executor::host(), transport, {1});
  if (transport->rank() == 0) {
    sum.start({Tensor(&value, 1)});
    EXPECT_FALSE(sum.progress());
    EXPECT_THAT(refusal_of([&] { sum.start({Tensor(&value, 1)}); }),
                HasSubstr("before the last had ended"));
    EXPECT_THAT(refusal_of([&] { return sum.save_residuals(); }), HasSubstr("has not ended"));
  }
  detail::gather(*transport, 0);
  if (transport->rank() != 0) sum.start({Tensor(&value, 1)});
  sum.wait();
  EXPECT_EQ(value, transport->size());
}

}  // namespace
}  // namespace fusedstep::test
