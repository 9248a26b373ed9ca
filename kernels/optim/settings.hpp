#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace fusedstep {

/// Settings of an optimizer's rule, with the meanings of `torch.optim`. One that is left unset
/// takes the rule's default; one that the rule does not have is refused.
struct RuleOptions {
  std::optional<double> lr = {};
  std::optional<double> beta1 = {};
  std::optional<double> beta2 = {};
  std::optional<double> eps = {};
  std::optional<double> weight_decay = {};
};

/// The same settings, complete and checked.
struct RuleSettings {
  double lr = 0;
  double beta1 = 0;
  double beta2 = 0;
  double eps = 0;
  double weight_decay = 0;
};

/// Describes one member of `RuleOptions`, for programs that read settings by name.
struct SettingInfo {
  using Option = std::optional<double> RuleOptions::*;
  using Setting = double RuleSettings::*;

  std::string_view name;
  Option option;
  Setting setting;
  double below;  ///< Values from 0 up to this one, but not including it, are allowed.
};

struct RuleInfo {
  std::string_view name;
  int index;
  int states;            ///< How many arrays of state it keeps for each tensor.
  RuleOptions defaults;  ///< Set for exactly the settings that the rule has.
};

std::span<const SettingInfo> setting_table();
const std::vector<RuleInfo>& rule_table();

/// Throws `std::invalid_argument` for an unknown name.
const RuleInfo& find_rule(std::string_view name);

/// The rule's defaults, overridden by `options` and then by `overrides`.
/// Throws `std::invalid_argument` for a setting that is out of range or not the rule's.
RuleSettings resolve_settings(const RuleInfo& rule, const RuleOptions& options,
                              const RuleOptions& overrides = {});

}  // namespace fusedstep
