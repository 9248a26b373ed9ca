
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

TEST_P(Optimizers, GiveEqualBitsInVectorBodyAndTailAtEveryOffset) {
  std::vector<reference::Parameter> one{
      {array_of(Values{1}), resolve_settings(find_rule("adamw"), {.lr = 0.1})}};
  reference::Optimizer("adamw", {}).step(one, {array_of(Values{0.3F})});

  const auto expect_all = [](DataType type, const char* rule, const RuleOptions& options,
                             float gradient, float result) {
    Arrays arrays(executor());
    std::vector<Tensor> params;
    std::vector<Tensor> gradients;
    for (int size = 1; size <= 130; ++size) {
      for (int offset = 0; offset < 8; ++offset) {
        params.push_back(arrays.add_as(type, Values(size, 1.0F), offset));
        gradients.push_back(arrays.add_as(type, Values(size, gradient), offset * size % 8));
      }
    }
    Optimizer(executor(), params, rule, options).step(gradients);
    for (const Tensor& param : params) ASSERT_THAT(arrays.read(param), Each(result));
    EXPECT_TRUE(arrays.guards_intact());
  };
  expect_all(DataType::f32, "adamw", {.lr = 0.1}, 0.3F,
             reference::values_of<float>(one[0].weights)[0]);
  expect_all(DataType::bf16, "sgd", {.lr = 0.5}, 1, 0.5F);
  expect_all(DataType::bf16, "sgd", {.lr = 0.5, .state = DataType::bf16}, 1, 0.5F);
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
  const auto run = [](DataType type, const char* rule, RuleOptions options) {
    Arrays arrays(executor());
    options.state = type;
    Optimizer optimizer(executor(), {arrays.add_as(type, Values(33, 1.0F))}, rule, options);
    optimizer.step({arrays.add_as(type, Values(33, 1.0F))});
    const Tensor zeros = arrays.add_as(type, Values(33));
    for (int step = 0; step < 1000; ++step) {
      optimizer.step({zeros});
      for (const StateArray& array : optimizer.list_state()) {
        for (const float x : arrays.read(array.values)) ASSERT_NE(std::fpclassify(x), FP_SUBNORMAL);
      }
    }
    EXPECT_THAT(arrays.read(optimizer.state(0)[0]), Each(0.0F)) << rule;
  };
  for (const DataType type : {DataType::f32, DataType::bf16}) {
    run(type, "adam", {.beta2 = 0.9});
    run(type, "lamb", {.beta2 = 0.9});
    run(type, "lion", {.beta2 = 0.9});
    run(type, "sgd", {.momentum = 0.9});
  }
}

TEST_P(Optimizers, TakeRatesThatChangeBetweenSteps) {
  Arrays arrays(executor());
  const Tensor one = arrays.add({1});
  const std::vector<ParamGroup> groups{{.params = {arrays.add({0})}},
                                       {.params = {arrays.add({0})}, .options = {.lr = 2}}};
  Optimizer optimizer(executor(), groups, "sgd", {.lr = 1});
  optimizer.step({one, one});
  optimizer.set_lr(1, 20);
  optimizer.step({one, one});
  optimizer.set_lr(100);
  optimizer.set_options(0, {.maximize = true});
  optimizer.step({one, one});
  EXPECT_THAT(arrays.read(groups[0].params[0]), ElementsAre(98));
  EXPECT_THAT(arrays.read(groups[1].params[0]), ElementsAre(-122));
  EXPECT_EQ(optimizer.settings(1).lr, 100);
}

TEST_P(Optimizers, LeaveFrozenTensorsAloneAndOutOfTheNorm) {
  Arrays arrays(executor());
  const Tensor fixed = arrays.add({1});
  const Tensor read_only(static_cast<const float*>(fixed.floats()), 1);
  const std::vector<ParamGroup> groups{{.params = {arrays.add({1}), arrays.add({1})}},
                                       {.params = {read_only}, .frozen = true}};
  Optimizer optimizer(executor(), groups, "adamw", {.lr = 0.1, .weight_decay = 0}, {.guard = true});
  const std::vector gradients{arrays.add({3}), arrays.add({4}), arrays.add({NAN})};
  optimizer.set_frozen(1);
  EXPECT_EQ(optimizer.step(gradients).grad_norm(), 3);
  EXPECT_THAT(arrays.read(groups[0].params[1]), ElementsAre(1));
  optimizer.set_frozen(1, false);
  EXPECT_EQ(optimizer.step(gradients).grad_norm(), 5);
  EXPECT_THAT(arrays.read(groups[0].params[1]), ElementsAre(testing::FloatEq(0.9F)));
  EXPECT_THAT(arrays.read(fixed), ElementsAre(1));
  EXPECT_THAT(optimizer.step_counts(), ElementsAre(2, 1, 0));
  EXPECT_EQ(optimizer.list_state().size(), 4);
}

TEST_P(Optimizers, TakeTheWeightsAsTheirOwnGradient) {
  Arrays arrays(executor());
  const Tensor weights = arrays.add(Values(100, 4.0F));
  Optimizer(executor(), {weights}, "sgd", {.lr = 0.25}).step({weights});
  EXPECT_THAT(arrays.read(weights), Each(3.0F));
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

INSTANTIATE_TEST_SUITE_P(On, Optimizers, every_backend_and_openmp(), backend_name);

}  // namespace
}  // namespace fusedstep::test
