// Holds the table of results/store/computation.cpp to the option tables and the libraries'
// defaults.
#include <gtest/gtest.h>

#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/kernels/optim/storage.hpp>
#include <fusedstep/results/store/computation.hpp>
#include <fusedstep/suite/cases/train_case.hpp>

namespace fusedstep::suite {
namespace {

results::CaseResult defined_result(std::string_view kind, Arguments arguments,
                                   const JobFacts& job = {}) {
  const OptionTable& table = find_kind(kind).options;
  if (std::ranges::count(table, "model", &Option::name) > 0) arguments.emplace("model", "2x8");
  const Case definition = define_case(find_kind(kind), arguments, job);
  return {.id = definition.id, .params = definition.params};
}

results::Computation computed(std::string_view kind, const Arguments& arguments,
                              const JobFacts& job = {}) {
  return results::computation_of(defined_result(kind, arguments, job));
}

/// Expects that adding `spelled_out` to `given` changes neither the result nor the work.
void expect_default(std::string_view kind, const Arguments& given, Arguments spelled_out) {
  spelled_out.insert(given.begin(), given.end());
  SCOPED_TRACE(defined_result(kind, spelled_out).id);
  EXPECT_EQ(computed(kind, spelled_out).work, computed(kind, given).work);
  EXPECT_TRUE(must_agree(computed(kind, spelled_out), computed(kind, given)));
}

TEST(Computation, EveryOptionAndEveryParameterHasARole) {
  for (const CaseKind& kind : case_kinds()) {
    for (const Option& option : kind.options)
      EXPECT_TRUE(results::role_of_param(option.name)) << "add " << option.name << " to the table";
    const results::CaseResult result = defined_result(kind.name, {}, {.kernel_launcher = "plain"});
    for (const auto& param : result.params)
      EXPECT_TRUE(results::role_of_param(param.key())) << param.key();
  }
}

TEST(Computation, KnowsTheDefaultsOfEveryOptimizer) {
  for (const RuleInfo& rule : rule_table()) {
    Arguments defaults;
    for (const SettingInfo& info : setting_table()) {
      if (const auto value = rule.defaults.*info.option) defaults[std::string(info.name)] = *value;
    }
    for (const SwitchInfo& info : switch_table()) {
      if (const auto value = rule.defaults.*info.option) defaults[std::string(info.name)] = *value;
    }
    for (const char* kind : {"optim", "step", "train"})
      expect_default(kind, {{"optimizer", std::string(rule.name)}}, defaults);
  }
}

TEST(Computation, KnowsTheDefaultsOfTypesAndScales) {
  for (const DataType type : {DataType::f32, DataType::f64, DataType::bf16, DataType::f16}) {
    const DataType state = detail::storage_at(detail::find_storage(type, std::nullopt)).state;
    expect_default("optim", {{"dtype", std::string(to_string(type))}},
                   {{"state", std::string(to_string(state))}});
  }
  const auto scale_of = [](const StepOptions& options) {
    return resolve_step_options(options).grad_scale.value();
  };
  expect_default("step", {}, {{"dtype", "f32"}, {"grad_scale", scale_of({})}, {"copy", "none"}});
  expect_default("step", {{"dynamic_scale", true}},
                 {{"grad_scale", scale_of({.dynamic_scale = DynamicScale{}})}, {"guard", true}});
  expect_default("train", {{"dtype", "f16"}}, {{"dynamic_scale", true}, {"grad_scale", 1024.0}});
}

TEST(Computation, AnUnsetFlagEqualsOneOfItsTwoValues) {
  for (const CaseKind& kind : case_kinds()) {
    for (const Option& option : kind.options) {
      // AdamW has no `nesterov`, whose default the test of the optimizers covers.
      if (option.field.type != OptionType::flag || option.name == "nesterov") continue;
      const std::size_t plain = computed(kind.name, {}).work;
      EXPECT_TRUE(computed(kind.name, {{option.name, false}}).work == plain ||
                  computed(kind.name, {{option.name, true}}).work == plain)
          << kind.name << ": " << option.name;
    }
  }
}

TEST(Computation, KnowsTheDefaultsOfCodecsTrainingsAndSearches) {
  using std::int64_t;
  for (const CodecInfo& codec : codec_table()) {
    Arguments defaults{{"workers", int64_t{1}}, {"transport", "auto"},
                       {"residuals", true},     {"sign_mode", "means"},
                       {"rounding", "nearest"}, {"exact_below", int64_t{0}}};
    if (codec.has_block_length) defaults["block"] = int64_t{codec.block};
    expect_default("comm", {{"codec", std::string(codec.name)}}, defaults);
  }
  expect_default("train", {{"steps", int64_t{40}}},
                 {{"batch_per_worker", int64_t{64}},
                  {"exact_steps", "6"},
                  {"schedule_steps", int64_t{40}},
                  {"warmup_steps", "0%"},
                  {"workers", int64_t{4}}});
  expect_default("train", {}, {{"epochs", int64_t{1}}});
  const tune::RateOptions rate;
  expect_default("tune lr", {},
                 {{"min_lr", rate.min_lr},
                  {"max_lr", rate.max_lr},
                  {"mode", "Exponential"},
                  {"smoothing", rate.smoothing},
                  {"steps", rate.steps},
                  {"stop_factor", std::to_string(rate.stop_factor)}});
}

TEST(Computation, OneSearchMustFindOneRate) {
  const auto found = [](double lr, Arguments search) {
    search["auto_lr"] = true;
    results::CaseResult result = defined_result("train", search);
    result.params["lr"] = lr;
    result.details["lr_search"] = {{"lr", lr}};
    return results::computation_of(result);
  };
  EXPECT_TRUE(
      must_agree(found(0.1, {}), found(0.2, {{"search_steps", tune::RateOptions().steps}})));
  EXPECT_FALSE(must_agree(found(0.1, {}), found(0.2, {{"max_lr", 0.5}})));
  // In a training of 6 steps, the default of 15% is 0 too, but not in its search.
  const std::int64_t steps = 6;
  EXPECT_FALSE(must_agree(found(0.1, {{"steps", steps}}),
                          found(0.2, {{"steps", steps}, {"exact_steps", "0"}})));
  EXPECT_TRUE(must_agree(found(0.1, {}), computed("train", {{"lr", 0.1}})));
  EXPECT_FALSE(must_agree(found(0.1, {}), computed("train", {})));
}

TEST(Computation, AnUnknownParameterIsTakenToChangeTheResult) {
  results::CaseResult later = defined_result("optim", {});
  later.params["of_a_later_release"] = 1;
  EXPECT_FALSE(must_agree(results::computation_of(later), computed("optim", {})));
}

}  // namespace
}  // namespace fusedstep::suite
