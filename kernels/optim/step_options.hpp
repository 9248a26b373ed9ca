#pragma once

#include <cstdint>
#include <optional>

namespace fusedstep {

/// The settings of dynamic loss scaling for mixed precision, with the defaults of
/// `torch.amp.GradScaler`.
struct DynamicScale {
  /// The scale is multiplied by this after `growth_interval` good steps.
  double growth = 2;
  /// The scale is multiplied by this after a skipped step.
  double backoff = 0.5;
  /// The number of steps in a row without an overflow after which the scale grows.
  std::int64_t growth_interval = 2000;
  /// The scale does not back off below this.
  double least = 1;
  /// The scale does not grow above this.
  double most = 0x1p64;
};

/// The settings that apply to a whole step, and not to one group.
struct StepOptions {
  /// Whether a first pass takes the gradients' norm, and skips the step if a gradient is not finite
  /// once it is unscaled. Clipping and a dynamic scale need that pass, and turn it on.
  bool guard = false;
  /// If the joint norm of all unscaled gradients is larger than this, they are scaled down to it.
  /// By default they are not clipped.
  std::optional<double> clip_norm = {};
  /// The loss scale, by which the loss was multiplied and the gradients are divided. The default is
  /// 1, or 65536 as the start of a dynamic scale.
  std::optional<double> grad_scale = {};
  /// If this is set, the loss scale adapts to overflows. By default it is fixed.
  std::optional<DynamicScale> dynamic_scale = {};
  /// The seed of stochastic rounding.
  std::uint64_t seed = 0;
};

/// Checks the options of a step, and fills in their defaults.
/// @param options The options as the caller gave them.
/// @return The options with `guard` and `grad_scale` filled in.
/// @throws std::invalid_argument for an option that is out of range.
StepOptions resolve_step_options(StepOptions options);

}  // namespace fusedstep
