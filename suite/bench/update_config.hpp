#pragma once

#include <optional>
#include <string>

#include <fusedstep/kernels/core/data_type.hpp>
#include <fusedstep/kernels/optim/settings.hpp>
#include <fusedstep/kernels/optim/step_options.hpp>

namespace fusedstep::suite {

/// The optimizer of a case, and how its tensors are stored.
struct UpdateConfig {
  std::string rule;
  RuleOptions options;
  StepOptions step;
  DataType type;                 ///< The type of the weights and the gradients.
  std::optional<DataType> copy;  ///< The type of the weights' copy, if the update writes one.
  /// Whether the weights and gradients are allocated one by one and misaligned by one value,
  /// instead of in arenas.
  bool separate = false;

  RuleSettings settings() const { return resolve_settings(find_rule(rule), options); }
  /// Returns whether the rule needs norms of each whole tensor, as LAMB does.
  bool has_trust_ratio() const;
  /// Returns whether the optimizer keeps fp32 master weights.
  bool has_masters() const;
  /// Returns how many arrays of state the rule keeps, such as 2 for Adam.
  std::size_t state_arrays() const;
};

/// Returns the memory of the weights, their gradients and the optimizer, as a number of fp32 arrays
/// of the model's size. With `has_means`, fp32 gradients are an exchange's result and do not count.
double update_arrays_needed(const UpdateConfig& config, bool has_means);

}  // namespace fusedstep::suite
