#include <boost/json/value_to.hpp>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/bench/optimizer_parameters.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;
using Type = Parameter::Type;

template <class Value>
std::optional<Value> value_in(const json::object& params, std::string_view key) {
  const json::value* value = params.if_contains(key);
  return value != nullptr ? std::optional(json::value_to<Value>(*value)) : std::nullopt;
}

template <class Info>
std::string help_for(const Info& setting) {
  std::string rules;
  for (const RuleInfo& rule : rule_table()) {
    if (rule.defaults.*setting.option) rules.append(rules.empty() ? "" : ", ").append(rule.name);
  }
  return "For " + rules;
}

}  // namespace

std::vector<Parameter> setting_parameters() {
  std::vector<Parameter> all;
  for (const SettingInfo& setting : setting_table())
    all.push_back({std::string(setting.name), Type::real, help_for(setting)});
  for (const SwitchInfo& setting : switch_table())
    all.push_back({std::string(setting.name), Type::flag, help_for(setting)});
  return all;
}

std::vector<Parameter> storage_parameters() {
  return {{"dtype", Type::name, "Weights and gradients: f32 (default), f64, bf16, f16"},
          {"state", Type::name, "The optimizer's state: f32 (default), f64, bf16, int8"}};
}

std::vector<Parameter> step_parameters() {
  return {{"clip_norm", Type::real, "Scale the gradients down to this joint norm"},
          {"grad_scale", Type::real, "Divide the gradients by this loss scale"},
          {"dynamic_scale", Type::flag, "Let the loss scale grow, and back off after an overflow"}};
}

RuleOptions rule_options_of(const json::object& params) {
  RuleOptions options{.state = type_in(params, "state")};
  for (const SettingInfo& setting : setting_table())
    options.*setting.option = value_in<double>(params, setting.name);
  for (const SwitchInfo& setting : switch_table())
    options.*setting.option = value_in<bool>(params, setting.name);
  return options;
}

StepOptions step_options_of(const json::object& params, std::uint64_t seed) {
  StepOptions options{.clip_norm = value_in<double>(params, "clip_norm"),
                      .grad_scale = value_in<double>(params, "grad_scale"),
                      .seed = seed};
  if (value_in<bool>(params, "dynamic_scale").value_or(false))
    options.dynamic_scale = DynamicScale{};
  return options;
}

std::optional<DataType> type_in(const json::object& params, std::string_view key) {
  const auto name = value_in<std::string>(params, key);
  if (!name) return std::nullopt;
  return results::at_place(std::string(key), [&] { return find_data_type(*name); });
}

DataType weights_type_of(const json::object& params) {
  const DataType state = type_in(params, "state").value_or(DataType::f32);
  return type_in(params, "dtype").value_or(state == DataType::int8 ? DataType::f32 : state);
}

}  // namespace fusedstep::suite
