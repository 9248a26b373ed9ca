// Norms, clipping and loss scaling.
#include <cmath>

#include <gmock/gmock.h>

#include <fusedstep/ctest/support/arrays.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>

namespace fusedstep::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::FloatNear;

class Scaling : public OnEveryBackend {};

TEST_P(Scaling, UnscalesThenClipsAndLeavesTheGradients) {
  Arrays arrays(executor());
  const std::vector weights{arrays.add({0}), arrays.add_as(DataType::f64, {0})};
  const std::vector gradients{arrays.add({30}), arrays.add_as(DataType::f64, {-40})};
  Optimizer optimizer(executor(), weights, "sgd", {.lr = 1}, {.clip_norm = 1, .grad_scale = 10});
  EXPECT_EQ(optimizer.step(gradients).grad_norm(), 5);
  optimizer.set_grad_scale(100);
  EXPECT_EQ(optimizer.step(gradients).grad_norm(), 0.5);
  EXPECT_THAT(arrays.read(weights[0]), ElementsAre(FloatNear(-0.6F - 0.3F, 1e-6F)));
  EXPECT_THAT(arrays.read(weights[1]), ElementsAre(FloatNear(0.8F + 0.4F, 1e-6F)));
  EXPECT_THAT(arrays.read(gradients[0]), ElementsAre(30));
}

TEST_P(Scaling, FindsTheTrueNormWhereSquaresOverflowOrVanish) {
  using enum DataType;
  for (const auto& [type, value] : {std::pair{f32, 0x1.fp127},
                                    {f32, 0x1p70},
                                    {bf16, 0x1p127},
                                    {f16, 6e4},
                                    {f64, 1e300},
                                    {f32, 0x1p-140},
                                    {f64, 1e-300}}) {
    SCOPED_TRACE(value);
    Arrays arrays(executor());
    const Tensor weights = arrays.add_as(type, Values(40'000));
    Optimizer optimizer(executor(), {weights}, "sgd", {.lr = 1024}, {.clip_norm = 200.0 / 1024});
    const StepResult result =
        optimizer.step({arrays.add_array(array_of(std::vector(40'000, value), type))});
    EXPECT_FALSE(result.skipped());
    EXPECT_NEAR(result.grad_norm() / value, 200, 1e-3);
    EXPECT_THAT(arrays.read(weights), Each(FloatNear(value > 1 ? -1.0F : 0.0F, 1e-5F)));
  }
}

TEST_P(Scaling, SkipsWhatOverflowsOnceItIsUnscaled) {
  using enum DataType;
  for (const std::pair<DataType, double>& limit :
       {std::pair{f32, 0x1.fffffep87}, {bf16, 0x1.fep87}, {f64, 0x1.fffffffffffffp983}}) {
    const DataType type = limit.first;
    const double largest = limit.second;
    Arrays arrays(executor());
    const Tensor weights = arrays.add_as(type, Values(20'001));
    const auto skips = [&](double last, const StepOptions& options) {
      std::vector gradient(20'001, largest);  // Their norm is far beyond any one of them.
      gradient.back() = last;
      Optimizer optimizer(executor(), {weights}, "sgd", {.lr = 0}, options);
      return optimizer.step({arrays.add_array(array_of(gradient, type))}).skipped();
    };
    EXPECT_FALSE(skips(largest, {.guard = true, .grad_scale = 0x1p-40}));
    EXPECT_TRUE(skips(-1.01 * largest, {.guard = true, .grad_scale = 0x1p-40}));
    EXPECT_FALSE(skips(1.01 * largest, {.clip_norm = 1, .grad_scale = 0x1p-40}));
    EXPECT_THAT(arrays.read(weights), Each(0));
  }
}

// Under a constant gradient g, each step of Adam is lr g / (|g| + eps), and step t of Adagrad is
// lr g / (sqrt(t) |g| + eps). PyTorch follows these formulas also where g * g is subnormal.
TEST_P(Scaling, ATinyEpsKeepsSubnormalSquares) {
  for (const auto& [rule, gradient, moved] :
       {std::tuple{"adam", 3e-18F, 4.0F}, {"adamw", 2e-19F, 4.0F}, {"adagrad", 5e-20F, 2.78446F}}) {
    Arrays arrays(executor());
    const Tensor weights = arrays.add(Values(50));
    const Tensor gradients = arrays.add(Values(50, gradient));
    Optimizer optimizer(executor(), {weights}, rule, {.lr = 1, .eps = 1e-30, .weight_decay = 0});
    for (int step = 0; step < 4; ++step) optimizer.step({gradients});
    EXPECT_THAT(arrays.read(weights), Each(FloatNear(-moved, 1e-3F))) << rule;
  }
  Arrays arrays(executor());
  const Tensor weights = arrays.add({1, 1});
  Optimizer(executor(), {weights}, "lamb", {.lr = 0.5, .eps = 1e-30, .weight_decay = 0})
      .step({arrays.add({3e-18F, 1})});
  EXPECT_THAT(arrays.read(weights), Each(FloatNear(0.5F, 1e-4F)));
}

TEST_P(Scaling, LambMovesHugeAndTinyWeightsInProportion) {
  for (const float size : {1e30F, 1e-30F}) {
    Arrays arrays(executor());
    const Tensor weights = arrays.add(Values(20'000, size));
    Optimizer(executor(), {weights}, "lamb", {.lr = 0.1}).step({arrays.add(Values(20'000, 1))});
    EXPECT_THAT(arrays.read(weights), Each(FloatNear(0.9F * size, 1e-5F * size)));
  }
}

TEST_P(Scaling, ADynamicScaleGrowsAndBacksOffWithinItsBounds) {
  Arrays arrays(executor());
  const Tensor weights = arrays.add({0});
  const Tensor fine = arrays.add({16});
  const Tensor bad = arrays.add({INFINITY});
  Optimizer optimizer(executor(), {weights}, "sgd", {.lr = 1},
                      {.grad_scale = 4,
                       .dynamic_scale = DynamicScale{.growth_interval = 2, .least = 2, .most = 8}});
  std::vector<double> used;
  for (const Tensor& gradient : {fine, bad, bad, fine, fine, fine, fine, fine, fine, fine})
    used.push_back(optimizer.step({gradient}).grad_scale());
  EXPECT_THAT(used, ElementsAre(4, 4, 2, 2, 2, 4, 4, 8, 8, 8));
  EXPECT_THAT(arrays.read(weights), ElementsAre(-(4 + 8 + 8 + 4 + 4 + 2 + 2 + 2)));
  optimizer.skip_step();
  EXPECT_EQ(optimizer.grad_scale(), 4);
  EXPECT_THAT(optimizer.step_counts(), ElementsAre(8));
  EXPECT_FALSE(std::isfinite(optimizer.step({bad}).grad_norm()));
}

INSTANTIATE_TEST_SUITE_P(On, Scaling, every_backend(), backend_name);

}  // namespace
}  // namespace fusedstep::test
