// The NCCL transport, on GPUs and on the stand-in alike.
#include <chrono>
#include <thread>

#include <gmock/gmock.h>

#include <fusedstep/ctest/comm/captured_run.hpp>
#include <fusedstep/ctest/comm/checked.hpp>
#include <fusedstep/ctest/comm/scaled_run.hpp>
#include <fusedstep/ctest/nccl/fixture.hpp>
#include <fusedstep/ctest/support/refusal.hpp>

namespace fusedstep::test {
namespace {

using testing::Each;
using testing::HasSubstr;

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
  const std::string where = size == 1 ? "" : "on rank " + std::to_string(size - 1) + ", ";
  EXPECT_THAT(refusal_of([&] {
                return nccl_transport(world(), rank == size - 1 ? Executor::openmp() : gpu);
              }),
              HasSubstr(where + "NCCL needs a CUDA GPU, not PlainOpenMP"));
  EXPECT_THAT(refusal_of([&] { return connect(-1); }), HasSubstr("the time-out is -1"));
}

#ifdef FUSEDSTEP_NCCL_ON_CUDA
TEST_F(Nccl, IsRefusedTheStreamThatEachThreadHasForItself) {
  if (stand_in != nullptr || !why_absent("gpu").empty()) GTEST_SKIP() << "this needs CUDA";
  EXPECT_THAT(nccl_obstacle(Executor::cuda(cudaStreamPerThread)), HasSubstr("cudaStreamPerThread"));
}
#endif

TEST_F(Nccl, TrainsInGraphsAsWithout) { expect_replays_match(gpu, connect()); }

TEST_F(Nccl, RefusesAStepThatOnlyOneRankCaptures) {
  if (size == 1) GTEST_SKIP() << "this takes two ranks";
  Arrays arrays(gpu);
  const Tensor weight = arrays.add({0});
  const Tensor gradient = arrays.add({1});
  DistributedOptimizer optimizer(Optimizer(gpu, {weight}, "sgd", {.lr = 1}), connect());
  const auto step = [&] { optimizer.step({gradient}); };
  EXPECT_THAT(rank == 0 ? capture_refusal_of(gpu, step) : refusal_of(step),
              HasSubstr("ranks disagree on whether the step is captured"));
  step();
  EXPECT_EQ(arrays.read(weight), Values{-1});
}

TEST_F(Nccl, ReplaysItsVeryFirstMessagesManyTimes) {
  const auto transport = connect();
  RankValues values(gpu, *transport);
  const Graph graph(gpu, [&] { values.exchange(); });
  for (int round = 0; round < 3; ++round) {
    values.write(10 * round);
    for (int replay = 0; replay < 100; ++replay) graph.replay();
    values.expect_all_from(10 * round);
    values.write(round);
    values.exchange();
    values.expect_all_from(round);
  }
}

TEST_F(Nccl, RefusesWhatACaptureCannotHold) {
  const auto transport = connect();
  Arrays arrays(gpu);
  const Tensor values = arrays.add(Values(1));
  EXPECT_THAT(capture_refusal_of(gpu, [&] { connect(); }), HasSubstr("made during a capture"));
  EXPECT_THAT(capture_refusal_of(gpu, [&] { transport->native_sum(values, values); }),
              HasSubstr("the first native_sum"));
  transport->start(gpu, 0, {}, {});
  EXPECT_THAT(capture_refusal_of(gpu, [&] { transport->finish(gpu, 0); }),
              HasSubstr("started and finished in one capture"));
}

/// Expects all ranks but the last, which stays away, to get an error from `exchange`.
void expect_time_out(const Executor& gpu, Transport& transport,
                     const std::function<void()>& exchange) {
  const auto exchange_and_wait = [&] {
    exchange();
    gpu.fence();
  };
  exchange_and_wait();
  if (transport.rank() != transport.size() - 1) {
    EXPECT_THAT(failure_of(exchange_and_wait),
                testing::ContainsRegex("timed out after|NCCL failed"));
    EXPECT_NO_THROW(gpu.fence());
    EXPECT_THROW(detail::gather(transport, 0), std::runtime_error);
  }
  detail::gather(*world(), 0);
}

TEST_F(Nccl, GivesUpOnARankThatNeverComes) {
  if (size == 1) GTEST_SKIP() << "this needs several ranks";
  const auto transport = connect(short_timeout());
  RankValues values(gpu, *transport);
  expect_time_out(gpu, *transport, [&] { values.exchange(); });
}

TEST_F(Nccl, GivesUpInAReplay) {
  if (size == 1) GTEST_SKIP() << "this needs several ranks";
  const auto transport = connect(short_timeout());
  RankValues values(gpu, *transport);
  const Graph graph(gpu, [&] { values.exchange(); });
  expect_time_out(gpu, *transport, [&] { graph.replay(); });
}

}  // namespace
}  // namespace fusedstep::test
