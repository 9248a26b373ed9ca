#include <cfloat>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/optim/rules.hpp>
#include <fusedstep/kernels/optim/settings.hpp>

namespace fusedstep {

std::span<const SettingInfo> setting_table() {
  constexpr auto finite = static_cast<double>(FLT_MAX);
  static constexpr SettingInfo table[] = {
      {"lr", &RuleOptions::lr, &RuleSettings::lr, finite},
      {"beta1", &RuleOptions::beta1, &RuleSettings::beta1, 1},
      {"beta2", &RuleOptions::beta2, &RuleSettings::beta2, 1},
      {"eps", &RuleOptions::eps, &RuleSettings::eps, finite},
      {"weight_decay", &RuleOptions::weight_decay, &RuleSettings::weight_decay, finite},
  };
  return table;
}

const std::vector<RuleInfo>& rule_table() {
  static const std::vector<RuleInfo> table = [] {
    std::vector<RuleInfo> rows;
    detail::Rules::for_each([&]<class Rule>() {
      rows.push_back({Rule::name, static_cast<int>(rows.size()), Rule::states, Rule::defaults()});
    });
    return rows;
  }();
  return table;
}

const RuleInfo& find_rule(std::string_view name) {
  return detail::find_named(rule_table(), name, "optimizer");
}

RuleSettings resolve_settings(const RuleInfo& rule, const RuleOptions& options,
                              const RuleOptions& overrides) {
  RuleSettings settings;
  for (const SettingInfo& info : setting_table()) {
    for (const RuleOptions* source : {&rule.defaults, &options, &overrides}) {
      const std::optional<double> value = source->*info.option;
      if (!value) continue;
      if (!(rule.defaults.*info.option)) {
        detail::refuse("optimizer '", rule.name, "' has no setting ", info.name);
      }
      const bool in_range = *value >= 0 && *value < info.below;
      if (!in_range) {
        detail::refuse(info.name, " is ", *value, "; it must be at least 0 and below ", info.below);
      }
      settings.*info.setting = *value;
    }
  }
  return settings;
}

}  // namespace fusedstep
