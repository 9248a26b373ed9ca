#include <array>

#include <gmock/gmock.h>

#include <fusedstep/ctest/support/refusal.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>

namespace fusedstep::test {
namespace {

using testing::HasSubstr;

std::string refusal_to_build(const std::vector<Tensor>& params, std::string_view rule = "adam",
                             const RuleOptions& options = {}) {
  return refusal_of([&] { return Optimizer(Executor::host(), params, rule, options); });
}

TEST(OptimizerRefusal, NamesTheSetting) {
  EXPECT_THAT(refusal_to_build({}, "adan"), HasSubstr("'adan'; choose from adam, adamw"));
  EXPECT_THAT(refusal_to_build({}, "adam", {.lr = -1}), HasSubstr("lr is -1"));
  EXPECT_THAT(refusal_to_build({}, "adam", {.lr = HUGE_VAL}), HasSubstr("lr is inf"));
  EXPECT_THAT(refusal_to_build({}, "adam", {.beta2 = 1}), HasSubstr("beta2 is 1"));
  EXPECT_THAT(refusal_to_build({}, "adam", {.eps = std::nan("")}), HasSubstr("eps is nan"));
  EXPECT_THAT(refusal_to_build({}, "sgd", {.beta1 = 0.5}), HasSubstr("has no setting beta1"));
  EXPECT_THAT(refusal_of([] { return Executor::host({.simd = "mmx"}); }), HasSubstr("'mmx'"));
  EXPECT_THAT(refusal_of([] { return Executor::host({.chunk_size = 33}); }), HasSubstr("size 33"));
}

TEST(OptimizerRefusal, NamesTheParameter) {
  std::array<float, 8> values{};
  std::array<double, 2> doubles{};
  const Tensor fine(values.data(), 4);
  EXPECT_THAT(refusal_to_build({fine, {doubles.data(), 2}}), HasSubstr("parameter 1 is f64"));
  EXPECT_THAT(refusal_to_build({{values.cbegin(), 4}}), HasSubstr("parameter 0 is const"));
  EXPECT_THAT(refusal_to_build({{values.data(), -1}}), HasSubstr("parameter 0 has the negative"));
  EXPECT_THAT(refusal_to_build({{nullptr, DataType::f32, 3}}), HasSubstr("parameter 0 is a null"));
  EXPECT_THAT(refusal_to_build({fine, fine}), HasSubstr("1 shares memory with parameter 0"));
  EXPECT_THAT(refusal_to_build({{&values[3], 2}, fine}),
              HasSubstr("0 shares memory with parameter 1"));
}

TEST(OptimizerRefusal, NamesStateThatDoesNotFit) {
  std::array<float, 6> values{};
  const auto refusal = [&](const std::vector<std::vector<Tensor>>& state) {
    const std::vector<ParamGroup> groups(1, {.params = {{values.data(), 2}}, .state = state});
    return refusal_of([&] { return Optimizer(Executor::host(), groups, "adam"); });
  };
  const Tensor mean(&values[2], 2);
  EXPECT_THAT(refusal({{mean}}), HasSubstr("1 lists of state; the rule keeps 2"));
  EXPECT_THAT(refusal({{mean}, {}}), HasSubstr("0 tensors for 1 parameters"));
  EXPECT_THAT(refusal({{mean}, {{&values[4], 1}}}), HasSubstr("state of parameter 0 has 1 values"));
}

TEST(OptimizerRefusal, ComesBeforeAnyWrite) {
  std::array<float, 4> weights{};
  const std::array<float, 3> ones{1, 1, 1};
  Optimizer optimizer(Executor::host(), {{weights.data(), 2}, {&weights[2], 2}}, "sgd");
  const Tensor fine(ones.data(), 2);
  EXPECT_THAT(refusal_of([&] { optimizer.step({fine}); }), HasSubstr("1 gradients for 2"));
  EXPECT_THAT(refusal_of([&] { optimizer.step({fine, {ones.data(), 3}}); }),
              HasSubstr("gradient 1 has 3 values; expected 2"));
  EXPECT_THAT(weights, testing::Each(0.0F));
  EXPECT_THAT(optimizer.step_counts(), testing::Each(0));
}

}  // namespace
}  // namespace fusedstep::test
