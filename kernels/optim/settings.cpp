#include <cfloat>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/optim/rules.hpp>
#include <fusedstep/kernels/optim/settings.hpp>

namespace fusedstep {
namespace {

using detail::refuse;

/// Calls `action` with each row of `setting_table()` and of `switch_table()`.
template <class Action>
void for_each_setting(const Action& action) {
  for (const SettingInfo& info : setting_table()) action(info);
  for (const SwitchInfo& info : switch_table()) action(info);
}

}  // namespace

void detail::require_valid_options(const RuleInfo& rule, const RuleOptions& options) {
  for_each_setting([&](const auto& info) {
    if (options.*info.option && !(rule.defaults.*info.option)) {
      refuse("optimizer '", rule.name, "' has no setting ", info.name);
    }
  });
  for (const SettingInfo& info : setting_table()) {
    const double value = (options.*info.option).value_or(0);
    const bool in_range = value >= 0 && value < info.below;
    if (!in_range)
      refuse(info.name, " is ", value, "; it must be at least 0 and below ", info.below);
  }
}

std::span<const SettingInfo> setting_table() {
  constexpr auto finite = static_cast<double>(FLT_MAX);
  static constexpr SettingInfo table[] = {
      {"lr", &RuleOptions::lr, &RuleSettings::lr, finite},
      {"beta1", &RuleOptions::beta1, &RuleSettings::beta1, 1},
      {"beta2", &RuleOptions::beta2, &RuleSettings::beta2, 1},
      {"eps", &RuleOptions::eps, &RuleSettings::eps, finite},
      {"weight_decay", &RuleOptions::weight_decay, &RuleSettings::weight_decay, finite},
      {"momentum", &RuleOptions::momentum, &RuleSettings::momentum, finite},
      {"dampening", &RuleOptions::dampening, &RuleSettings::dampening, finite},
      {"lr_decay", &RuleOptions::lr_decay, &RuleSettings::lr_decay, finite},
  };
  return table;
}

std::span<const SwitchInfo> switch_table() {
  static constexpr SwitchInfo table[] = {
      {"nesterov", &RuleOptions::nesterov, &RuleSettings::nesterov},
      {"amsgrad", &RuleOptions::amsgrad, &RuleSettings::amsgrad},
      {"maximize", &RuleOptions::maximize, &RuleSettings::maximize},
      {"bias_correction", &RuleOptions::bias_correction, &RuleSettings::bias_correction},
  };
  return table;
}

const std::vector<RuleInfo>& rule_table() {
  // A rule's variants follow one another in `Rules`, and the first is the one for its defaults.
  static const std::vector<RuleInfo> table = [] {
    std::vector<RuleInfo> rows;
    detail::Rules::for_each([&]<class Rule>() {
      if (!rows.empty() && rows.back().name == Rule::name) return;
      rows.push_back({.name = Rule::name,
                      .index = static_cast<int>(rows.size()),
                      .states = detail::FormulaOf<Rule, float>::states.count,
                      .defaults = Rule::defaults()});
    });
    return rows;
  }();
  return table;
}

const RuleInfo& find_rule(std::string_view name) {
  return detail::find_named(rule_table(), name, "optimizer");
}

RuleOptions overridden(RuleOptions options, const RuleOptions& overrides) {
  for_each_setting([&](const auto& info) {
    if (overrides.*info.option) options.*info.option = overrides.*info.option;
  });
  if (overrides.state) options.state = overrides.state;
  return options;
}

RuleSettings resolve_settings(const RuleInfo& rule, const RuleOptions& options,
                              const RuleOptions& overrides) {
  detail::require_valid_options(rule, options);
  detail::require_valid_options(rule, overrides);
  const RuleOptions all = overridden(overridden(rule.defaults, options), overrides);
  RuleSettings settings;
  for_each_setting([&](const auto& info) {
    if (const auto value = all.*info.option) settings.*info.setting = *value;
  });
  if (settings.dampening > 1) refuse("dampening is ", settings.dampening, "; it must be at most 1");
  if (settings.nesterov && (settings.momentum == 0 || settings.dampening != 0)) {
    refuse("nesterov needs a momentum above 0 and no dampening");
  }
  return settings;
}

detail::RuleVariant detail::variant_of(const RuleInfo& rule, const RuleSettings& settings) {
  RuleVariant variant{};
  int index = -1;
  Rules::for_each([&]<class Rule>() {
    ++index;
    if (rule.name != Rule::name) return;
    if constexpr (requires { Rule::applies_to(settings); }) {
      if (!Rule::applies_to(settings)) return;
    }
    using Formula = FormulaOf<Rule, float>;
    variant = {
        .index = index, .states = Formula::states, .has_trust_ratio = HasTrustRatio<Formula>};
  });
  return variant;
}

std::vector<std::string_view> state_names(const RuleInfo& rule, const RuleSettings& settings) {
  const detail::StateList states = detail::variant_of(rule, settings).states;
  std::vector<std::string_view> names(states.count);
  for (int i = 0; i < states.count; ++i) names[i] = states.state[i].name;
  return names;
}

}  // namespace fusedstep
