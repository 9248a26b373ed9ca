#include <gmock/gmock.h>

#include <fusedstep/reference/core/half.hpp>
#include <fusedstep/reference/optim/int8_state.hpp>
#include <fusedstep/reference/optim/optimizer.hpp>

namespace fusedstep::reference {
namespace {

using testing::ElementsAre;
using testing::FloatEq;

float after_steps(const char* rule, const RuleSettings& settings, const Values& gradients,
                  StepOptions options = {}) {
  std::vector<Parameter> parameters{{array_of(Values{1}), settings}};
  options.guard = true;
  Optimizer optimizer(rule, options);
  for (const float gradient : gradients) optimizer.step(parameters, {array_of(Values{gradient})});
  return values_of<float>(parameters[0].weights)[0];
}

float after_steps(const char* rule, double weight_decay, const Values& gradients) {
  return after_steps(
      rule, {.lr = 0.1, .beta1 = 0.9, .beta2 = 0.999, .eps = 1e-8, .weight_decay = weight_decay},
      gradients);
}

TEST(Rules, MatchValuesWorkedOut) {
  EXPECT_FLOAT_EQ(after_steps("adam", 0, {1}), 0.9F);
  // m = -0.01 and v = 0.001999 in the second step, so the weight moves back by 0.1 / 19.
  EXPECT_FLOAT_EQ(after_steps("adam", 0, {1, -1}), 0.9F + 0.1F / 19);
  EXPECT_FLOAT_EQ(after_steps("adamw", 0.5, {1}), 0.85F);
  EXPECT_FLOAT_EQ(after_steps("adam", 2, {-1}), 0.9F);
  EXPECT_FLOAT_EQ(after_steps("sgd", 0.5, {2}), 0.75F);
}

TEST(Rules, OtherThanAdamMatchValuesWorkedOut) {
  EXPECT_FLOAT_EQ(after_steps("sgd", {.lr = 0.1, .momentum = 0.5, .dampening = 0.5}, {2, 4}), 0.5F);
  EXPECT_FLOAT_EQ(after_steps("sgd", {.lr = 0.1, .momentum = 0.5, .nesterov = true}, {2}), 0.7F);
  EXPECT_FLOAT_EQ(after_steps("adagrad", {.lr = 0.1, .lr_decay = 1}, {3, 4}), 0.86F);
  // The second blend is 0.9 * 0.001 - 0.1 * 0.005, which is still above 0.
  EXPECT_FLOAT_EQ(after_steps("lion", 0, {1, -0.005F}), 0.8F);
  EXPECT_FLOAT_EQ(after_steps("lion", 0, {0}), 1);
  // A lone weight moves by lr times its own size.
  EXPECT_FLOAT_EQ(after_steps("lamb", 0.5, {3, 7}), 0.81F);
}

TEST(Rules, UnscaleThenClipThenNegate) {
  const RuleSettings rising{.lr = 0.1, .maximize = true};
  EXPECT_FLOAT_EQ(after_steps("sgd", rising, {8}, {.clip_norm = 3, .grad_scale = 4}), 1.2F);
  EXPECT_FLOAT_EQ(after_steps("sgd", rising, {80}, {.clip_norm = 3, .grad_scale = 4}), 1.3F);
}

TEST(Halves, RoundToTheNearestAndToEven) {
  EXPECT_EQ(to_bf16(1 + 0x1p-8F), 0x3f80);
  EXPECT_EQ(to_bf16(1 + 0x3p-8F), 0x3f82);
  EXPECT_EQ(to_bf16(-1 - 0x1.01p-8F), 0xbf81);
  EXPECT_EQ(to_bf16(3.4e38F), 0x7f80);
  EXPECT_EQ(to_f16(1 + 0x1p-11F), 0x3c00);
  EXPECT_EQ(to_f16(-2 + 0x1p-11F), 0xc000);
  EXPECT_EQ(to_f16(65519.9F), 0x7bff);
  EXPECT_EQ(to_f16(65520), 0x7c00);
  EXPECT_EQ(to_f16(0x1p-25F), 0);
  EXPECT_EQ(to_f16(0x3p-25F), 2);
  EXPECT_EQ(from_f16(0x8001), -0x1p-24F);
  EXPECT_EQ(from_f16(0x7bff), 65504);
}

TEST(Int8, StoresRootsAgainstTheBlocksLargest) {
  const Dithers none(3);
  const Array means = to_int8({126 * 126, -100, 0}, StateKind::mean, none);
  EXPECT_THAT(means.words<std::int8_t>(), ElementsAre(0, 0, -128, 0x3f, 126, -10, 0));
  EXPECT_THAT(from_int8(means, StateKind::mean), ElementsAre(126 * 126, -100, 0));
  const Array squares = to_int8({254.0F * 254 * 254 * 254, 10'000, 1e-9F}, StateKind::square, none);
  EXPECT_THAT(from_int8(squares, StateKind::square),
              ElementsAre(FloatEq(254.0F * 254 * 254 * 254), 10'000, 4096));
}

TEST(Rules, ASkippedStepIsNotCounted) {
  EXPECT_FLOAT_EQ(after_steps("adam", 0, {INFINITY, 1}), 0.9F);
}

}  // namespace
}  // namespace fusedstep::reference
