// Tests that a checkpoint brings back all that the next step depends on.
#include <cstdlib>

#include <fusedstep/ctest/checkpoint/shared_folder.hpp>
#include <fusedstep/ctest/support/arrays.hpp>
#include <fusedstep/ctest/support/backends.hpp>

namespace fusedstep::test {
namespace {

using State = WithSharedFolder;

TEST_F(State, HasTheResidualsOfSignAndSavingChangesNothing) {
  const Strategy strategy{
      .exchange = {.codec = "sign", .workers = 1, .encoding = {.exact_below = 0}}};
  const Values gradient{1, 3, -2, -6};
  Values live(4);
  Values loaded(4);
  DistributedOptimizer first = sgd_on(live, strategy);
  DistributedOptimizer second = sgd_on(loaded, strategy);
  step_with(first, gradient);
  checkpoint::Folder folder(path, world());
  folder.save(1, first);
  folder.resume(second);
  EXPECT_THAT(loaded, testing::ElementsAre(-2, -2, 4, 4));
  for (auto [optimizer, weights] : {std::pair(&first, &live), std::pair(&second, &loaded)}) {
    std::ranges::fill(*weights, 0.0F);
    step_with(*optimizer, gradient);
    EXPECT_THAT(*weights, testing::ElementsAre(-4.0F / 3, -4.0F / 3, -4.0F / 3, 8));
  }
}

TEST_F(State, HasTheStepCountOfOneValueForAnyRanks) {
  Values weight{0};
  const Strategy strategy{.exchange = {.workers = 2}};
  DistributedOptimizer optimizer = sgd_on(weight, strategy);
  for (int step = 0; step < 3; ++step) step_with(optimizer, Values{1});
  checkpoint::Folder(path, world()).save(3, optimizer);
  on_one_rank([&] {
    const auto alone = single_process_transport();
    Values loaded{0};
    DistributedOptimizer resumed = sgd_on(loaded, strategy, alone);
    checkpoint::Folder(path, alone).resume(resumed);
    EXPECT_THAT(resumed.inner().step_counts(), testing::ElementsAre(3));
    EXPECT_EQ(loaded[0], -3);
  });
}

/// A training on tensors of awkward sizes, of which the second has no gradient in odd steps.
struct SmallTraining {
  struct Kind {
    DataType type;
    const char* rule;
    RuleOptions options;
    StepOptions step;
    Strategy strategy;
  };

  SmallTraining(const Kind& kind, const std::shared_ptr<Transport>& transport)
      : weights{arrays.add_as(kind.type, Random(1).values(5003)),
                arrays.add_as(kind.type, Random(2).values(7)), arrays.add_as(kind.type, {})},
        optimizer(Optimizer(gpu_or_host(), weights, kind.rule, kind.options, kind.step), transport,
                  kind.strategy) {}

  void train(int from, int to) {
    for (int step = from; step < to; ++step) {
      Random random(step);
      std::vector<Tensor> gradients;
      for (const Tensor& weight : weights) {
        Values values(weight.size());
        for (float& value : values) value = static_cast<float>(random.below(2001) - 1000) / 999;
        if (step == 1 && !values.empty() && optimizer.inner().step_options().dynamic_scale)
          values[0] = INFINITY;
        gradients.push_back(arrays.add_as(weight.type(), values));
      }
      if (step % 2 == 1) gradients[1] = Tensor();
      step_with(optimizer, gradients);
    }
  }

  void expect_same(SmallTraining& other) {
    for (std::size_t i = 0; i < weights.size(); ++i)
      EXPECT_TRUE(same_array(arrays.stored(weights[i]), other.arrays.stored(other.weights[i])));
    const std::vector<StateArray> mine = optimizer.inner().list_state();
    const std::vector<StateArray> theirs = other.optimizer.inner().list_state();
    for (std::size_t i = 0; i < mine.size(); ++i)
      EXPECT_TRUE(same_array(arrays.stored(mine[i].values), arrays.stored(theirs[i].values)));
    EXPECT_EQ(optimizer.inner().grad_scale(), other.optimizer.inner().grad_scale());
  }

  Arrays arrays{gpu_or_host()};
  std::vector<Tensor> weights;
  DistributedOptimizer optimizer;
};

std::vector<SmallTraining::Kind> kinds_of_training() {
  const StepOptions dynamic{.grad_scale = 8, .dynamic_scale = DynamicScale{.growth_interval = 3}};
  const Encoding stochastic{.rounding = Rounding::stochastic, .exact_below = 0};
  return {{DataType::bf16, "adamw", {}, {}, {.exchange = {.workers = 2}}},
          {DataType::f32,
           "adamw",
           {.state = DataType::int8},
           {},
           {.exchange = {.codec = "int4", .workers = 3, .encoding = stochastic}}},
          {DataType::f32,
           "lamb",
           {},
           dynamic,
           {.exchange = {.codec = "sign", .workers = 3, .guard = true}, .asynchronous = true}},
          {DataType::bf16,
           "lion",
           {.state = DataType::bf16},
           {},
           {.exchange = {.codec = "int8", .groups = {2, 1}}, .exact_steps = 3}},
          {DataType::f64, "adagrad", {}, {}, {.exchange = {.workers = 4}, .asynchronous = true}}};
}

TEST_F(State, GoesOnToTheSameBitsFromEveryStepOnTheseRanksOrOne) {
  constexpr int steps = 7;
  int index = 0;
  for (const SmallTraining::Kind& kind : kinds_of_training()) {
    for (int stop = 0; stop < 5; ++stop) {
      SCOPED_TRACE(std::string(kind.rule) + " from step " + std::to_string(stop));
      const std::string within = path + '/' + std::to_string(++index);
      SmallTraining unbroken(kind, world());
      unbroken.train(0, stop);
      checkpoint::Folder(within, world(), {.per_rank = index % 2 == 0})
          .save(stop, unbroken.optimizer);
      unbroken.train(stop, steps);
      unbroken.optimizer.finish();
      const auto go_on = [&](const std::shared_ptr<Transport>& transport) {
        SmallTraining resumed(kind, transport);
        checkpoint::Folder(within, transport).resume(resumed.optimizer);
        resumed.train(stop, steps);
        resumed.optimizer.finish();
        resumed.expect_same(unbroken);
      };
      go_on(world());
      on_one_rank([&] { go_on(single_process_transport()); });
    }
  }
}

TEST_F(State, MayHaveAnArrayOverTwoGibibytes) {
  if (std::getenv("FUSEDSTEP_LARGE_TESTS") == nullptr)
    GTEST_SKIP() << "set FUSEDSTEP_LARGE_TESTS; it needs 9 GiB of memory a rank";
  Values weights((std::int64_t{1} << 29) + 1001);
  const auto value_at = [](std::size_t i) { return static_cast<float>(i % 1'000'003); };
  for (std::size_t i = 0; i < weights.size(); ++i) weights[i] = value_at(i);
  DistributedOptimizer optimizer = sgd_on(weights);
  checkpoint::Folder folder(path, world());
  EXPECT_GT(std::filesystem::file_size(folder.save(1, optimizer)), std::int64_t{1} << 31);
  std::ranges::fill(weights, -1.0F);
  folder.resume(optimizer);
  std::size_t wrong = 0;
  for (std::size_t i = 0; i < weights.size(); ++i) wrong += weights[i] != value_at(i) ? 1 : 0;
  EXPECT_EQ(wrong, 0);
}

}  // namespace
}  // namespace fusedstep::test
