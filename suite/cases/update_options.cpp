#include <fusedstep/kernels/optim/storage.hpp>
#include <fusedstep/suite/cases/update_options.hpp>

namespace fusedstep::suite {
namespace {

/// Returns the help of a hyperparameter, which lists the optimizers that have it.
template <class Info>
std::string hyperparameter_help(const Info& setting) {
  std::string rules;
  for (const RuleInfo& rule : rule_table()) {
    if (rule.defaults.*setting.option) rules.append(rules.empty() ? "" : ", ").append(rule.name);
  }
  return "For " + rules;
}

/// Binds the option `copy`. The word "none" leaves it unset, so that a list of values can include
/// no copy.
Field as_copy_type(std::optional<DataType>* member) {
  Field field = as_data_type(member, "copy");
  field.set = [set_type = field.set](const OptionValue& value) {
    if (std::get<std::string>(value) != "none") set_type(value);
  };
  return field;
}

}  // namespace

DataType UpdateOptions::weights_type() const {
  const DataType state = rule.state.value_or(DataType::f32);
  return dtype.value_or(state == DataType::int8 ? DataType::f32 : state);
}

StepOptions UpdateOptions::step_options(std::uint64_t seed) const {
  StepOptions step{.clip_norm = clip_norm, .grad_scale = grad_scale, .seed = seed};
  if (dynamic_scale.value_or(false)) step.dynamic_scale = DynamicScale{};
  return step;
}

Option optimizer_option(UpdateOptions& options) {
  return {"optimizer", as_name(&options.optimizer), detail::names_of(rule_table()), InId::always};
}

OptionTable hyperparameter_table(UpdateOptions& options) {
  OptionTable table;
  table.reserve(setting_table().size() + switch_table().size());
  for (const SettingInfo& setting : setting_table()) {
    table.push_back({std::string(setting.name), as_real(&(options.rule.*setting.option)),
                     hyperparameter_help(setting)});
  }
  for (const SwitchInfo& setting : switch_table()) {
    table.push_back({std::string(setting.name), as_flag(&(options.rule.*setting.option)),
                     hyperparameter_help(setting)});
  }
  return table;
}

OptionTable storage_table(UpdateOptions& options) {
  return {{"dtype", as_data_type(&options.dtype, "dtype"),
           "Weights and gradients: f32 (default), f64, bf16, f16"},
          {"state", as_data_type(&options.rule.state, "state"),
           "The optimizer's state: f32 (default), f64, bf16, int8"}};
}

OptionTable scaling_table(UpdateOptions& options) {
  return {{"clip_norm", as_real(&options.clip_norm), "Scale the gradients down to this joint norm"},
          {"grad_scale", as_real(&options.grad_scale), "Divide the gradients by this loss scale"},
          {"dynamic_scale", as_flag(&options.dynamic_scale),
           "Let the loss scale grow, and back off after an overflow"}};
}

OptionTable update_table(UpdateOptions& options) {
  const Option copy{"copy", as_copy_type(&options.copy),
                    "Also write a copy of f32 weights: bf16, f16 or none"};
  return join_tables(
      {hyperparameter_table(options), storage_table(options), scaling_table(options), {copy}});
}

// NOLINTNEXTLINE(readability-non-const-parameter): the option writes through the pointer
Option guard_option(bool* member) {
  return {"guard", as_flag(member), "Read the gradients first, to skip a step that is not finite"};
}

UpdateConfig validate_update(UpdateOptions& options, std::uint64_t seed) {
  UpdateConfig config{.rule = options.optimizer,
                      .options = options.rule,
                      .step = resolve_step_options(options.step_options(seed)),
                      .type = options.weights_type(),
                      .copy = options.copy};
  resolve_settings(find_rule(config.rule), config.options);
  detail::find_storage(config.type, config.options.state);
  if (config.copy) detail::require_valid_copy(config.type, *config.copy);
  // `--state bf16` implies `--dtype bf16`, and the id is the same with or without the latter.
  if (config.type != DataType::f32) options.dtype = config.type;
  return config;
}

}  // namespace fusedstep::suite
