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
  EXPECT_THAT(refusal_to_build({}, "lion", {.amsgrad = true}), HasSubstr("has no setting amsgrad"));
  EXPECT_THAT(refusal_to_build({}, "sgd", {.nesterov = true}),
              HasSubstr("nesterov needs a momentum"));
  EXPECT_THAT(refusal_to_build({}, "sgd", {.dampening = 1.5}), HasSubstr("dampening is 1.5"));
  EXPECT_THAT(refusal_of([] { return Executor::host({.simd = "mmx"}); }), HasSubstr("'mmx'"));
  EXPECT_THAT(refusal_of([] { return Executor::host({.chunk_size = 33}); }), HasSubstr("size 33"));
}

TEST(OptimizerRefusal, NamesTheSettingOfTheStep) {
  const auto refusal = [](const StepOptions& options) {
    return refusal_of(
        [&] { return Optimizer(Executor::host(), std::vector<Tensor>(), "sgd", {}, options); });
  };
  EXPECT_THAT(refusal({.clip_norm = 0}), HasSubstr("clip_norm is 0"));
  EXPECT_THAT(refusal({.grad_scale = std::nan("")}), HasSubstr("grad_scale is nan"));
  EXPECT_THAT(refusal({.dynamic_scale = DynamicScale{.backoff = 2}}), HasSubstr("backoff is 2"));
  EXPECT_THAT(refusal({.dynamic_scale = DynamicScale{.growth_interval = 0}}),
              HasSubstr("growth_interval is 0"));
}

TEST(OptimizerRefusal, KeepsTheSettingsThatItHad) {
  std::array<float, 2> values{};
  const std::vector<ParamGroup> groups{{.params = {{values.data(), 1}}},
                                       {.params = {{&values[1], 1}}, .frozen = true}};
  Optimizer optimizer(Executor::host(), groups, "sgd", {.lr = 0.5});
  EXPECT_THAT(refusal_of([&] { optimizer.set_lr(-1); }), HasSubstr("lr is -1"));
  EXPECT_THAT(refusal_of([&] { optimizer.set_lr(1, -1); }), HasSubstr("group 1: lr is -1"));
  EXPECT_THAT(refusal_of([&] { optimizer.set_lr(2, 1); }), HasSubstr("there is no group 2"));
  EXPECT_THAT(refusal_of([&] { optimizer.set_options(0, {.lr = 1, .momentum = 0.9}); }),
              HasSubstr("group 0 would keep other state"));
  EXPECT_THAT(refusal_of([&] { optimizer.set_options(0, {.state = DataType::int8}); }),
              HasSubstr("type of state is fixed"));
  EXPECT_THAT(refusal_of([&] { optimizer.set_frozen(1, false); }),
              HasSubstr("parameter 1 is in a frozen group"));
  EXPECT_THAT(refusal_of([&] { optimizer.set_frozen(2); }), HasSubstr("there is no parameter 2"));
  EXPECT_THAT(refusal_of([&] { optimizer.set_grad_scale(0); }), HasSubstr("grad_scale is 0"));
  EXPECT_EQ(optimizer.settings().lr, 0.5);
  EXPECT_THROW(optimizer.step({Tensor(), Tensor()}).grad_norm(), std::logic_error);
}

TEST(OptimizerRefusal, NamesACopyOrMasterThatDoesNotFit) {
  std::array<float, 4> values{};
  const auto refusal = [](const ParamGroup& group) {
    return refusal_of([&] { return Optimizer(Executor::host(), std::vector(1, group), "adam"); });
  };
  const Tensor wide(values.data(), 2);
  const Tensor other(&values[2], 2);
  const Tensor half(&values[2], DataType::bf16, 2);
  EXPECT_THAT(refusal({.params = {wide}, .copies = {other}}),
              HasSubstr("parameter 0: f32 weights cannot have a copy in f32"));
  EXPECT_THAT(refusal({.params = {wide}, .copies = {half, half}}),
              HasSubstr("copies has 2 tensors for 1"));
  EXPECT_THAT(refusal({.params = {other}, .copies = {half}}),
              HasSubstr("copy of parameter 0 shares memory with parameter 0"));
  EXPECT_THAT(refusal({.params = {wide}, .masters = {other}}),
              HasSubstr("parameter 0 has a master"));
  EXPECT_THAT(refusal({.params = {half}, .masters = {{values.data(), 1}}}),
              HasSubstr("master of parameter 0 has 1 values"));
}

TEST(OptimizerRefusal, NamesTheParameter) {
  std::array<float, 8> values{};
  std::array<double, 2> doubles{};
  const Tensor fine(values.data(), 4);
  EXPECT_THAT(refusal_to_build({fine, {doubles.data(), 2}}, "adam", {.state = DataType::int8}),
              HasSubstr("parameter 1: f64 weights cannot have int8 state; choose from f64"));
  EXPECT_THAT(refusal_to_build({fine}, "adam", {.state = DataType::bf16}),
              HasSubstr("parameter 0: f32 weights cannot have bf16 state; choose from f32, int8"));
  EXPECT_THAT(refusal_to_build({{values.data(), DataType::int8, 4}}),
              HasSubstr("parameter 0: weights cannot be int8"));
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
  EXPECT_THAT(refusal_of([&] { optimizer.step({fine, {ones.data(), DataType::bf16, 2}}); }),
              HasSubstr("gradient 1 is bf16; expected f32"));
  EXPECT_THAT(refusal_of([&] { optimizer.step({fine, {&weights[1], 2}}); }),
              HasSubstr("gradient 1 shares memory with parameter 0"));
  EXPECT_THAT(weights, testing::Each(0.0F));
  EXPECT_THAT(optimizer.step_counts(), testing::Each(0));
}

}  // namespace
}  // namespace fusedstep::test
