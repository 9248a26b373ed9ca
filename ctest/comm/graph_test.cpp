// Collectives and distributed steps in a CUDA graph, on one rank. ctest/nccl has those on several.
#include <gmock/gmock.h>

#include <fusedstep/ctest/comm/captured_run.hpp>
#include <fusedstep/ctest/comm/world.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/ctest/support/refusal.hpp>
#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/kernels/emulator/gpu.hpp>

namespace fusedstep::test {
namespace {

class CapturedSteps : public OnEveryBackend {
 protected:
  void SetUp() override {
    if (world()->size() > 1) GTEST_SKIP() << "the run on one rank covers this";
    OnEveryBackend::SetUp();
  }
};

/// SGD with a rate of 1 on one weight, whose gradient is 1.
struct OneWeightTraining {
  OneWeightTraining(const Executor& gpu, const Strategy& strategy,
                    const std::shared_ptr<Transport>& transport = single_process_transport())
      : arrays(gpu), optimizer(Optimizer(gpu, {weight}, "sgd", {.lr = 1}), transport, strategy) {}

  void step() { optimizer.step({gradient}); }
  std::string refusal_of_step() {
    return capture_refusal_of(optimizer.inner().executor(), [&] { step(); });
  }

  Arrays arrays;
  Tensor weight = arrays.add({0}), gradient = arrays.add({1});
  DistributedOptimizer optimizer;
};

TEST_P(CapturedSteps, MatchPlainOnes) {
  const auto alone = single_process_transport();
  expect_replays_match(executor(), alone);
  expect_replays_match(executor(), alone, {.exchange = {.codec = "sign"}, .exact_steps = 2},
                       DataType::bf16, "ppaasbpalba");
  expect_replays_match(executor(), alone, {.exchange = {.codec = "f16"}});
  expect_replays_match(executor(), alone, {.exchange_type = DataType::f32}, DataType::f64);
}

/// Returns the results of six guarded sums of two workers, of which the second overflows. If
/// `captures` is set, all but the fourth are replays.
std::vector<Values> six_guarded_sums(const Executor& executor, const CodecInfo& codec,
                                     bool captures) {
  Arrays arrays(executor);
  Random random(4);
  const std::array sources{arrays.add(Values(200)), arrays.add(random.values(200))};
  const Tensor result = arrays.add(Values(200));
  const std::array<Contribution, 2> workers{{{{sources.data(), 1}}, {{&sources[1], 1}}}};
  const bool rounds = codec.name == "int4" || codec.name == "int8";
  AllReduce sum(executor, single_process_transport(), {200},
                {.codec = std::string(codec.name),
                 .workers = 2,
                 .guard = true,
                 .encoding = {.rounding = rounds ? Rounding::stochastic : Rounding::nearest}});
  ExchangeResult replayed(false);
  std::optional<Graph> graph;
  if (captures) graph.emplace(executor, [&] { replayed = sum.run(workers, {&result, 1}); });
  std::vector<Values> results;
  for (int call = 0; call < 6; ++call) {
    arrays.write(sources[0], Values(200, call == 1 ? NAN : 0.3F));
    const bool replays = graph && call != 3;
    if (replays) graph->replay();
    EXPECT_EQ((replays ? replayed : sum.run(workers, {&result, 1})).skipped(), call == 1);
    results.push_back(arrays.read(result));
  }
  EXPECT_EQ(sum.completed_calls(), 5);
  return results;
}

TEST_P(CapturedSteps, SumWithEveryCodecAsTheCpuDoes) {
  for (const CodecInfo& codec : codec_table()) {
    EXPECT_EQ(six_guarded_sums(executor(), codec, true),
              six_guarded_sums(Executor::host(), codec, false))
        << codec.name;
  }
}

TEST_P(CapturedSteps, CountOnlyWhenTheyAreReplayed) {
  OneWeightTraining training(executor(), {});
  DistributedOptimizer& optimizer = training.optimizer;
  const std::vector before = checksums_of(optimizer.state());
  const Graph graph(executor(), [&] { optimizer.step({training.gradient}, {.samples = 4}); });
  EXPECT_EQ(checksums_of(optimizer.state()), before);
  EXPECT_EQ(optimizer.last().samples, 0);
  for (int step = 0; step < 3; ++step) graph.replay();
  EXPECT_EQ(optimizer.position(), (Position{.steps = 3, .samples = 12, .exchanges = 3}));
  EXPECT_EQ(optimizer.last().samples, 4);
  EXPECT_EQ(training.arrays.read(training.weight), Values{-0.75F});
  optimizer.finish();
  EXPECT_EQ(optimizer.last().samples, 0);
}

TEST_P(CapturedSteps, RefuseStrategiesThatTheHostSteers) {
  using testing::StartsWith;
  EXPECT_EQ(OneWeightTraining(executor(), {.asynchronous = true}).refusal_of_step(),
            "a step in asynchronous mode cannot be captured in a CUDA graph");

  OneWeightTraining training(
      executor(), {.exchange = {.codec = "sign"}, .distribute_after_samples = 1, .exact_steps = 1});
  EXPECT_THAT(training.refusal_of_step(), StartsWith("a step before distribute_after_samples"));
  training.step();
  EXPECT_THAT(training.refusal_of_step(), StartsWith("a step before exact_steps"));
  training.step();
  const Graph graph(executor(), [&] { training.step(); });
  EXPECT_THAT(refusal_of([&] { training.optimizer.resume({}); }),
              testing::HasSubstr("which cannot take a step before distribute_after_samples"));
  graph.replay();
  EXPECT_EQ(training.optimizer.position().steps, 3);
  EXPECT_EQ(training.arrays.read(training.weight), Values{-3});
}

TEST_P(CapturedSteps, RefuseWhatWaitsOrIsOnlyAPart) {
  using testing::StartsWith;
  const Executor gpu = executor();
  OneWeightTraining training(gpu, {});
  DistributedOptimizer& optimizer = training.optimizer;
  const auto refusal = [&](const std::function<void()>& work) {
    return capture_refusal_of(gpu, work);
  };
  optimizer.time_phases(true);
  EXPECT_THAT(training.refusal_of_step(), StartsWith("a step whose phases are timed"));
  optimizer.time_phases(false);
  EXPECT_THAT(refusal([&] { optimizer.state(); }), StartsWith("reading the position"));
  EXPECT_THAT(refusal([&] { optimizer.resume({.steps = 5}); }), StartsWith("resume"));
  EXPECT_THAT(refusal([&] { optimizer.finish(); }), StartsWith("finish"));
  const WorkerBatch batch{{&training.gradient, 1}};
  optimizer.begin_step({&batch, 1});
  EXPECT_THAT(training.refusal_of_step(), StartsWith("only a part"));
  training.step();
  EXPECT_EQ(optimizer.position().steps, 1);

  const auto build = [&] { return AllReduce(gpu, single_process_transport(), {1}); };
  EXPECT_THAT(refusal(build), StartsWith("building a collective"));
  AllReduce sum = build();
  const auto run = [&] { sum.run({training.gradient}); };
  sum.time_stages(true);
  EXPECT_THAT(refusal(run), StartsWith("a call whose stages are timed"));
  sum.time_stages(false);
  sum.allow_undo(true);
  const Graph graph(gpu, run);
  EXPECT_THAT(refusal_of([&] { sum.undo(); }), StartsWith("undo cannot tell"));
}

TEST_P(CapturedSteps, RefuseAScaleThatTheirGuardDoesNotCover) {
  const Strategy guarded{.exchange = {.guard = true}};
  OneWeightTraining training(executor(), guarded);
  const Graph graph(executor(), [&] { training.step(); });
  EXPECT_THAT(refusal_of([&] { training.optimizer.inner().set_grad_scale(1e-20); }),
              testing::EndsWith("set so small a scale before the first capture"));
  training.optimizer.inner().set_grad_scale(0.5);
  graph.replay();
  EXPECT_EQ(training.arrays.read(training.weight), Values{-2});
}

INSTANTIATE_TEST_SUITE_P(On, CapturedSteps, every_gpu_backend(), backend_name);

TEST(CapturedStepsOnRanks, RefuseMpi) {
  if (world()->size() == 1) GTEST_SKIP() << "one rank sends no messages";
  const Executor gpu = Executor::emulated_gpu();
  OneWeightTraining training(gpu, {}, world());
  const auto names_the_transport = testing::HasSubstr("any transport but NCCL's");
  EXPECT_THAT(training.refusal_of_step(), names_the_transport);
  AllReduce sum(gpu, world(), {1});
  EXPECT_THAT(capture_refusal_of(gpu, [&] { sum.run({training.gradient}); }), names_the_transport);
  training.step();
  EXPECT_EQ(training.arrays.read(training.weight), Values{-1});
}

TEST(Steps, DoNotWaitWhenOtherGradientsMustBeCopied) {
  const Executor gpu = Executor::emulated_gpu();
  Arrays arrays(gpu);
  const std::vector weights{arrays.add({0}), arrays.add({0})};
  const Tensor one = arrays.add({1});
  DistributedOptimizer optimizer(Optimizer(gpu, weights, "sgd", {.lr = 1}),
                                 single_process_transport(), {.asynchronous = true});
  const std::int64_t waits = detail::emulator::wait_count();
  for (int step = 0; step < 7; ++step)
    optimizer.step({step % 3 == 0 ? Tensor() : one, step % 3 == 1 ? Tensor() : one});
  optimizer.finish();
  EXPECT_EQ(detail::emulator::wait_count(), waits);
  EXPECT_EQ(arrays.read(weights[0]), Values{-4});
  EXPECT_EQ(arrays.read(weights[1]), Values{-5});
}

TEST(Steps, DoNotWaitToUndoACall) {
  const Executor gpu = Executor::emulated_gpu();
  Arrays arrays(gpu);
  const std::array sources{arrays.add({1, 0.3F}), arrays.add({1, 0.7F}), arrays.add({1, NAN})};
  AllReduce sum(gpu, single_process_transport(), {2}, {.codec = "int4", .guard = true});
  sum.allow_undo(true);
  sum.run({sources[0]});
  const Values residual = arrays.read(sum.worker_residual(0));
  const std::int64_t waits = detail::emulator::wait_count();
  for (const Tensor& source : {sources[1], sources[2]}) {
    sum.run({source});
    sum.undo();
  }
  EXPECT_EQ(detail::emulator::wait_count(), waits);
  EXPECT_EQ(sum.completed_calls(), 1);
  EXPECT_EQ(arrays.read(sum.worker_residual(0)), residual);
}

}  // namespace
}  // namespace fusedstep::test
