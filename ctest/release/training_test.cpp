// The released manual's distributed.md, checkpoints.md and tuning.md. These hold on any ranks.
#include <cstring>
#include <filesystem>

#include <fusedstep/comm/dealing.hpp>
#include <fusedstep/comm/distributed_optimizer.hpp>
#include <fusedstep/ctest/checkpoint/shared_folder.hpp>
#include <fusedstep/ctest/comm/world.hpp>
#include <fusedstep/ctest/release/manual.hpp>
#include <fusedstep/suite/checkpoint/checkpoint.hpp>
#include <fusedstep/suite/tune/batch_search.hpp>
#include <fusedstep/suite/tune/rate_search.hpp>
#include <fusedstep/suite/tune/settings_search.hpp>
#include <fusedstep/suite/tune/state_copy.hpp>

namespace fusedstep::test {
namespace {

const Strategy stale{.exchange = {.codec = "sign", .workers = 4},
                     .distribute_after_samples = 2,
                     .exact_steps = 1,
                     .residual_decay = 0.5,
                     .asynchronous = true};

/// A small model, whose gradients are its weights plus a pattern for each worker.
struct Training {
  explicit Training(const Strategy& strategy, const std::shared_ptr<Transport>& transport = world())
      : optimizer(Optimizer(HostSpace(), {weights, bias}, "adamw", {.lr = 1e-2}), transport,
                  strategy) {}

  BatchSums backward(int worker, std::span<const Tensor> gradients) const {
    for (const Tensor& gradient : gradients)
      fill_pattern(static_cast<float*>(gradient.data()), gradient.size(), worker);
    for (int i = 0; i < 300; ++i) static_cast<float*>(gradients[0].data())[i] += weights(i);
    return {2, 2.0 * worker, 1};
  }

  std::uint64_t train(int steps, const std::vector<std::size_t>& left_alone = {}) {
    const auto pass = [&](int worker, std::span<const Tensor> gradients) {
      return backward(worker, gradients);
    };
    for (int step = 0; step < steps; ++step) EXPECT_TRUE(optimizer.minimize(pass, left_alone));
    return hash_of(weights, bias);
  }

  Floats weights = pattern(300, 1), bias = pattern(7, 2);
  DistributedOptimizer optimizer;
};

TEST(Distributed, MinimizesAndSaysWhatBecameOfAStep) {
  Training training({.exchange = {.codec = "int8", .workers = 4}});
  training.optimizer.time_phases(true);
  training.optimizer.inner().set_lr(0.02);
  training.train(2);
  EXPECT_EQ(training.train(1, {1}), 0x5a8ac0687bad03d6U);
  const StepSummary& last = training.optimizer.last();
  EXPECT_EQ(std::tuple(last.samples, last.loss, last.metric, last.skipped()),
            std::tuple(8, 1.5, 0.5, false));
  const PhaseTimes times = training.optimizer.phase_times();
  EXPECT_GT(times.compute + times.encode + times.wait + times.update, 0);
}

TEST(Distributed, StepsOnBatchesOrOnOneWorkersGradients) {
  Training training(stale);
  DistributedOptimizer& optimizer = training.optimizer;
  for (int step = 0; step < 5; ++step) {
    EXPECT_EQ(optimizer.distributed(), step > 0);
    std::vector<WorkerBatch> batches;
    const WorkerRange local = optimizer.local_workers();
    for (int i = 0; i < local.count; ++i) {
      const auto gradients = optimizer.gradients(i);
      batches.push_back({gradients, training.backward(local.first + i, gradients)});
      optimizer.progress();
    }
    EXPECT_TRUE(optimizer.step(batches));
  }
  optimizer.finish();
  EXPECT_EQ(hash_of(training.weights, training.bias), 0xc53d1d217f9102a0U);

  Training alone({}, single_process_transport());
  EXPECT_TRUE(alone.optimizer.step({pattern(300, 3), pattern(7, 4)}, {3, 6.0}));
  EXPECT_EQ(hash_of(alone.weights, alone.bias), 0xd275277e64779343U);
}

TEST(Distributed, DealsWorkersBySpeed) {
  EXPECT_THAT(deal_by_speed(8, std::vector{3.0, 1.0}), testing::ElementsAre(6, 2));
  const std::vector<double> speeds = measure_speeds(*world(), [] { pattern(100, 1); });
  Strategy strategy = stale;
  strategy.exchange.deal = deal_by_speed(4, speeds);
  EXPECT_EQ(Training(strategy).train(4), Training(stale).train(4));
}

TEST(Distributed, GoesOnFromAPosition) {
  Training first(stale);
  first.train(4);
  const auto position = first.optimizer.position();
  Training second(stale);
  Kokkos::deep_copy(second.weights, first.weights);
  Kokkos::deep_copy(second.bias, first.bias);
  for (const int tensor : {0, 1}) {
    const Tensor mean = first.optimizer.due_mean()[tensor];
    std::memcpy(second.optimizer.due_mean()[tensor].data(), mean.data(), mean.bytes());
  }
  second.optimizer.inner().load(first.optimizer.inner().save());
  second.optimizer.exchange().load_residuals(first.optimizer.exchange().save_residuals());
  second.optimizer.resume(position);
  EXPECT_EQ(first.train(2), 0xc53d1d217f9102a0U);
  EXPECT_EQ(second.train(2), 0xc53d1d217f9102a0U);
}

using Checkpoints = WithSharedFolder;

TEST_F(Checkpoints, AFolderResumesWhatTheReleaseSavedAndSavesAgain) {
  if (checkpoint::hdf5_library().empty()) GTEST_SKIP() << "this build has no HDF5";
  static_assert(std::is_base_of_v<std::invalid_argument, checkpoint::Refusal> &&
                std::is_base_of_v<std::runtime_error, checkpoint::Failure>);
  checkpoint::silence_hdf5();
  const checkpoint::Run run{.tensors = {{"fc.weight", {10, 30}}, {"fc.bias"}},
                            .settings = {{"batch", "256"}}};
  on_one_rank([&] { std::filesystem::copy(released_file("library_checkpoint"), path); });
  checkpoint::Folder folder(path, world(), {.keep = 3});
  EXPECT_EQ(folder.peek().value().notes.at("epoch"), "3");
  Training training(stale);
  EXPECT_THROW(folder.resume(training.optimizer, {run.tensors, {{"batch", "128"}}}),
               checkpoint::Refusal);
  EXPECT_EQ(folder.resume(training.optimizer, run).value().step, 4);
  EXPECT_EQ(training.train(2), 0xc53d1d217f9102a0U);
  folder.save(6, training.optimizer, run, {{"epoch", "4"}});
  EXPECT_EQ(folder.peek().value().notes.at("epoch"), "4");
  EXPECT_THAT(folder.take_warnings(), testing::IsEmpty());
}

TEST(Tuners, TheRateSearchLeavesNoTrace) {
  float weight = 1;
  Optimizer optimizer(HostSpace(), {{&weight, 1}}, "sgd");
  const auto rate = tune::find_rate(optimizer, [&] {
    const float gradient = weight;
    optimizer.step({{&gradient, 1}});
    return static_cast<double>(gradient * gradient / 2);
  });
  EXPECT_EQ(rate.lr, 0.3275);
  EXPECT_EQ(weight, 1);
}

TEST(Tuners, TheBatchSearchFindsTheLargestThatFits) {
  Training training(stale);
  const tune::StateCopy before(training.optimizer);
  const auto seconds_for_a_step = [&](std::int64_t size, std::int64_t steps) {
    if (size > 20) throw tune::DoesNotFit("too large");
    training.train(static_cast<int>(steps));
    return 1.0;
  };
  EXPECT_EQ(tune::find_batch(seconds_for_a_step, {.max_batch = 100}, world()).batch, 16);
  before.restore();
  EXPECT_EQ(training.train(6), 0xc53d1d217f9102a0U);
}

TEST(Tuners, TheSettingsSearchFindsTheFastest) {
  const auto found = tune::find_settings(
      {{"tile", {"32", "16", "64"}}},
      [](const tune::Setting& setting) { return std::stod(setting.at("tile")); });
  EXPECT_EQ(found.best.at("tile"), "16");
}

}  // namespace
}  // namespace fusedstep::test
