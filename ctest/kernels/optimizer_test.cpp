#include <array>
#include <cfloat>
#include <cstdlib>

#include <gmock/gmock.h>

#include <fusedstep/ctest/support/arrays.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/core/chunks.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>
#include <fusedstep/reference/optim/optimizer.hpp>

namespace fusedstep::test {
namespace {

using testing::Each;
using testing::ElementsAre;

class Optimizers : public OnEveryBackend {};

/// One tensor a group, with the caller's own state, beside the reference.
struct Twins {
  Twins(const Executor& executor, const RuleInfo& info) : arrays(executor), rule(info) {}

  void add(const Values& weights, const RuleOptions& options, Random& random) {
    ParamGroup& group =
        groups.emplace_back(ParamGroup{{arrays.add(weights, random.below(8))}, options});
    for (int i = 0; i < rule.states; ++i)
      group.state.push_back({arrays.add(Values(weights.size()), random.below(8))});
    const auto states = static_cast<std::size_t>(rule.states);
    expected.push_back(
        {weights, resolve_settings(rule, options), {states, Values(weights.size())}});
  }

  void step(Optimizer& optimizer, Random& random) {
    std::vector<Tensor> tensors(groups.size());
    reference::Gradients gradients(groups.size());
    for (std::size_t i = 0; i < groups.size(); ++i) {
      if (random.below(5) == 0) continue;
      const Values& gradient = gradients[i].emplace(random.values(groups[i].params[0].size()));
      tensors[i] = arrays.add(gradient, random.below(8));
    }
    EXPECT_FALSE(optimizer.step(tensors).skipped());
    optimizer_step(rule.name, expected, gradients, true);
    for (std::size_t i = 0; i < groups.size(); ++i) {
      EXPECT_TRUE(same_bits(arrays.read(tensors[i]), gradients[i].value_or(Values())));
    }
  }

  void compare(const Optimizer& optimizer) const {
    for (std::size_t i = 0; i < groups.size(); ++i) {
      EXPECT_TRUE(same_bits(arrays.read(groups[i].params[0]), expected[i].weights))
          << "tensor " << i;
      EXPECT_EQ(optimizer.step_counts()[i], expected[i].steps);
      for (int array = 0; array < rule.states; ++array) {
        EXPECT_TRUE(same_bits(arrays.read(optimizer.state(array)[i]), expected[i].state[array]));
      }
    }
    EXPECT_TRUE(arrays.guards_intact());
  }

  Arrays arrays;
  const RuleInfo& rule;
  std::vector<ParamGroup> groups;
  std::vector<reference::Parameter> expected;
};

RuleOptions random_options(const RuleInfo& rule, Random& random) {
  RuleOptions options;
  for (const SettingInfo& setting : setting_table()) {
    if (rule.defaults.*setting.option && random.below(2) == 0) {
      options.*setting.option = static_cast<double>(1 + random.below(999)) / 1000;
    }
  }
  return options;
}

TEST_P(Optimizers, MatchTheReferenceOnRandomSizesOffsetsAndSettings) {
  Random random(1);
  for (const RuleInfo& rule : rule_table()) {
    for (const std::int64_t chunk_size : {0, 32, 4096}) {
      SCOPED_TRACE(testing::Message() << rule.name << ", chunks of " << chunk_size);
      Twins twins(executor(), rule);
      for (int i = 0; i < 40; ++i) {
        const std::int64_t size = random.below(std::array{40'000, 3, 600, 600, 100}[i % 5]);
        twins.add(random.values(size), random_options(rule, random), random);
      }
      Optimizer optimizer(executor(chunk_size), twins.groups, rule.name, {},
                          {.guard = chunk_size != 0});
      for (int step = 0; step < 5; ++step) twins.step(optimizer, random);
      twins.compare(optimizer);
    }
  }
}

TEST_P(Optimizers, GiveEqualBitsInVectorBodyAndTailAtEveryOffset) {
  std::vector<reference::Parameter> one{
      {{1.0F}, resolve_settings(find_rule("adamw"), {.lr = 0.1})}};
  optimizer_step("adamw", one, {Values{0.3F}}, false);

  Arrays arrays(executor());
  std::vector<Tensor> params;
  std::vector<Tensor> gradients;
  for (int size = 1; size <= 130; ++size) {
    for (int offset = 0; offset < 8; ++offset) {
      params.push_back(arrays.add(Values(size, 1.0F), offset));
      gradients.push_back(arrays.add(Values(size, 0.3F), offset * size % 8));
    }
  }
  Optimizer(executor(), params, "adamw", {.lr = 0.1}).step(gradients);
  for (const Tensor& param : params) ASSERT_THAT(arrays.read(param), Each(one[0].weights[0]));
  EXPECT_TRUE(arrays.guards_intact());
}

TEST_P(Optimizers, TakeEmptyTensorsAndAnEmptyList) {
  const std::vector<std::int64_t> sizes{0, 1, 0, 0, 2, 0};
  const Arena weights(executor(), "weights", sizes);
  const Arena gradients(executor(), "gradients", sizes);
  const Arrays arrays(executor());
  arrays.write(gradients.tensors()[1], {1});
  arrays.write(gradients.tensors()[4], {2, 3});
  Optimizer(executor(), weights.tensors(), "sgd", {.lr = 1}).step(gradients.tensors());
  EXPECT_THAT(arrays.read(weights.tensors()[1]), ElementsAre(-1));
  EXPECT_THAT(arrays.read(weights.tensors()[4]), ElementsAre(-2, -3));
  EXPECT_FALSE(Optimizer(executor(), std::vector<Tensor>(), "adam").step({}).skipped());
}

TEST_P(Optimizers, SkipAWholeStepForOneBadValue) {
  Arrays arrays(executor());
  const std::vector<Tensor> params{arrays.add({1}), arrays.add(Values(20'001, 1.0F))};
  Optimizer optimizer(executor(), params, "adamw", {}, {.guard = true});
  for (const float bad : {INFINITY, -INFINITY, NAN}) {
    for (const int place : {0, 16'383, 20'000}) {
      Values gradient(20'001, 1.0F);
      gradient[place] = bad;
      EXPECT_TRUE(optimizer.step({arrays.add({1}), arrays.add(gradient)}).skipped());
    }
  }
  EXPECT_THAT(optimizer.step_counts(), ElementsAre(0, 0));
  for (std::size_t i = 0; i < params.size(); ++i) {
    EXPECT_THAT(arrays.read(params[i]), Each(1.0F));
    EXPECT_THAT(arrays.read(optimizer.state(0)[i]), Each(0.0F));
  }
  EXPECT_FALSE(optimizer.step({arrays.add({FLT_MAX}), Tensor()}).skipped());
  EXPECT_THAT(optimizer.step_counts(), ElementsAre(1, 0));
}

TEST_P(Optimizers, KeepEachResultThroughLaterSteps) {
  Arrays arrays(executor());
  const Tensor fine = arrays.add({1});
  const Tensor bad = arrays.add({NAN});
  Optimizer optimizer(executor(), {arrays.add({1})}, "sgd", {}, {.guard = true});
  std::vector<StepResult> results;
  results.reserve(4200);
  for (int step = 0; step < 4200; ++step)
    results.push_back(optimizer.step({step % 7 == 0 ? bad : fine}));
  for (int step = 0; step < 4200; ++step) ASSERT_EQ(results[step].skipped(), step % 7 == 0) << step;
}

TEST_P(Optimizers, NeverStoreASubnormalMoment) {
  Arrays arrays(executor());
  Optimizer optimizer(executor(), {arrays.add(Values(33, 1.0F))}, "adam", {.beta2 = 0.9});
  optimizer.step({arrays.add(Values(33, 1.0F))});
  const Tensor zeros = arrays.add(Values(33));
  for (int step = 0; step < 1000; ++step) {
    optimizer.step({zeros});
    for (const int array : {0, 1}) {
      for (const float x : arrays.read(optimizer.state(array)[0]))
        ASSERT_NE(std::fpclassify(x), FP_SUBNORMAL);
    }
  }
  EXPECT_THAT(arrays.read(optimizer.state(0)[0]), Each(0.0F));
}

constexpr std::int64_t past_int32 = (std::int64_t{1} << 31) + 5;

TEST(Chunks, CoverATensorPast2To31Values) {
  const std::vector<detail::Chunk> chunks =
      detail::split_into_chunks(std::vector{past_int32}, 16384);
  EXPECT_EQ(chunks.back().offset, past_int32 - 5);
  EXPECT_EQ(chunks.back().count, 5);
}

TEST_P(Optimizers, MoveTheLastOfMoreThan2To31Values) {
  if (std::getenv("FUSEDSTEP_LARGE_TESTS") == nullptr)
    GTEST_SKIP() << "set FUSEDSTEP_LARGE_TESTS; needs 17 GiB";
  const Arena weights(executor(), "weights", std::vector{past_int32});
  const Arena gradients(executor(), "gradients", std::vector{past_int32});
  const auto last = [](const Arena& arena) {
    return Tensor(arena.flat().floats() + past_int32 - 1, 1);
  };
  const Arrays arrays(executor());
  arrays.write(last(gradients), {3});
  Optimizer(executor(), weights.tensors(), "sgd", {.lr = 1}).step(gradients.tensors());
  EXPECT_THAT(arrays.read(last(weights)), ElementsAre(-3));
}

INSTANTIATE_TEST_SUITE_P(On, Optimizers, every_backend(), backend_name);

}  // namespace
}  // namespace fusedstep::test
