#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <fusedstep/kernels/core/data_type.hpp>

namespace fusedstep {

/// The settings of an optimizer's rule, with the meanings of `torch.optim`. A setting that is not
/// set takes the rule's default, and one that the rule does not have is refused.
struct RuleOptions {
  /// The learning rate. The default is 1e-3, but 1e-2 for `adagrad` and 1e-4 for `lion`.
  std::optional<double> lr = {};
  /// The decay of the gradients' moving average, below 1. The default is 0.9.
  std::optional<double> beta1 = {};
  /// The decay of the squared gradients' moving average, by default 0.999. For `lion`, it is that
  /// of the stored momentum, by default 0.99.
  std::optional<double> beta2 = {};
  /// The term that is added to the divisor. The default is 1e-8, but 1e-10 for `adagrad` and 1e-6
  /// for `lamb`.
  std::optional<double> eps = {};
  /// The weight decay. The default is 0, but 0.01 for `adamw` and `lamb`.
  std::optional<double> weight_decay = {};
  /// For `sgd`, the momentum. With the default of 0, no state is kept.
  std::optional<double> momentum = {};
  /// For `sgd`, the fraction of each gradient that is left out of the momentum. The default is 0.
  std::optional<double> dampening = {};
  /// For `adagrad`, step t divides the learning rate by 1 + (t - 1) * lr_decay. The default is 0.
  std::optional<double> lr_decay = {};
  /// For `sgd`, whether the momentum is Nesterov's. It is off by default.
  std::optional<bool> nesterov = {};
  /// For `adam` and `adamw`, whether to divide by the largest second moment so far. It is off by
  /// default.
  std::optional<bool> amsgrad = {};
  /// Whether to follow the gradient upwards. It is off by default.
  std::optional<bool> maximize = {};
  /// For `adam`, `adamw` and `lamb`, whether step t divides the moments by 1 - beta^t. It is on by
  /// default.
  std::optional<bool> bias_correction = {};
  /// The type in which the state is stored. The default is `f64` for `f64` weights, and `f32` for
  /// all others. `bf16` weights can have `bf16` state, and `f32` or `bf16` weights `int8` state.
  std::optional<DataType> state = {};
};

/// The settings of `RuleOptions`, checked and with their defaults filled in.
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
  /// The setting must be at least 0, and less than this.
  double below;
};

/// Describes one setting of `RuleOptions` that is on or off.
struct SwitchInfo {
  using Option = std::optional<bool> RuleOptions::*;
  using Setting = bool RuleSettings::*;

  std::string_view name;
  Option option;
  Setting setting;
};

/// Describes one optimizer.
struct RuleInfo {
  std::string_view name;
  /// Its position in `rule_table()`.
  int index;
  /// The number of arrays of state that it keeps for each tensor with its default settings.
  int states;
  /// Its defaults, which are set for exactly the numbers and switches that it has.
  RuleOptions defaults;
};

/// @return A row for each number of `RuleOptions`.
std::span<const SettingInfo> setting_table();
/// @return A row for each switch of `RuleOptions`.
std::span<const SwitchInfo> switch_table();
/// @return A row for each optimizer.
const std::vector<RuleInfo>& rule_table();

/// @param name The name of an optimizer, such as "adamw".
/// @return Its row of `rule_table()`.
/// @throws std::invalid_argument if there is none.
const RuleInfo& find_rule(std::string_view name);

/// Merges two sets of options.
/// @param options The settings to start from.
/// @param overrides Each setting that is set here replaces the one in `options`.
/// @return The merged settings.
RuleOptions overridden(RuleOptions options, const RuleOptions& overrides);

/// Fills in and checks the settings of a group.
/// @param rule The optimizer, which gives the defaults.
/// @param options Settings that replace the defaults.
/// @param overrides Settings that replace both, by default none.
/// @throws std::invalid_argument for a setting that is out of range, or that the rule does not
///   have.
RuleSettings resolve_settings(const RuleInfo& rule, const RuleOptions& options,
                              const RuleOptions& overrides = {});

/// @param rule The optimizer.
/// @param settings Its settings, of which `amsgrad` and `momentum` change what it keeps.
/// @return PyTorch's names for the arrays of state that the optimizer keeps.
std::vector<std::string_view> state_names(const RuleInfo& rule, const RuleSettings& settings);

}  // namespace fusedstep
