#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <fusedstep/kernels/core/data_type.hpp>

namespace fusedstep {

/// Settings of an optimizer's rule, with the meanings of `torch.optim`. One that is left unset
/// takes the rule's default; one that the rule does not have is refused.
struct RuleOptions {
  std::optional<double> lr = {};
  std::optional<double> beta1 = {};
  std::optional<double> beta2 = {};
  std::optional<double> eps = {};
  std::optional<double> weight_decay = {};
  std::optional<double> momentum = {};
  std::optional<double> dampening = {};
  std::optional<double> lr_decay = {};
  std::optional<bool> nesterov = {};
  std::optional<bool> amsgrad = {};
  std::optional<bool> maximize = {};
  std::optional<bool> bias_correction = {};
  /// How the state is stored. By default `f64` for `f64` weights, and `f32` for all others.
  std::optional<DataType> state = {};
};

/// The same settings, complete and checked.
struct RuleSettings {
  double lr = 0;
  double beta1 = 0;
  double beta2 = 0;
  double eps = 0;
  double weight_decay = 0;
  double momentum = 0;
  double dampening = 0;
  double lr_decay = 0;
  bool nesterov = false;
  bool amsgrad = false;
  bool maximize = false;
  bool bias_correction = true;
};

/// Describes one number of `RuleOptions`, for programs that read settings by name.
struct SettingInfo {
  using Option = std::optional<double> RuleOptions::*;
  using Setting = double RuleSettings::*;

  std::string_view name;
  Option option;
  Setting setting;
  double below;  ///< Values from 0 up to this one, but not including it, are allowed.
};

/// The same for a setting that is on or off.
struct SwitchInfo {
  using Option = std::optional<bool> RuleOptions::*;
  using Setting = bool RuleSettings::*;

  std::string_view name;
  Option option;
  Setting setting;
};

struct RuleInfo {
  std::string_view name;
  int index;
  int states;            ///< How many arrays of state it keeps for each tensor by default.
  RuleOptions defaults;  ///< Set for exactly the numbers and switches that the rule has.
};

std::span<const SettingInfo> setting_table();
std::span<const SwitchInfo> switch_table();
const std::vector<RuleInfo>& rule_table();

/// Throws `std::invalid_argument` for an unknown name.
const RuleInfo& find_rule(std::string_view name);

/// `options`, with what is set in `overrides` in its place.
RuleOptions overridden(RuleOptions options, const RuleOptions& overrides);

/// The rule's defaults, overridden by `options` and then by `overrides`.
/// Throws `std::invalid_argument` for a setting that is out of range or not the rule's.
RuleSettings resolve_settings(const RuleInfo& rule, const RuleOptions& options,
                              const RuleOptions& overrides = {});

/// The arrays of state that the rule keeps with these settings, under PyTorch's names.
std::vector<std::string_view> state_names(const RuleInfo& rule, const RuleSettings& settings);

}  // namespace fusedstep
