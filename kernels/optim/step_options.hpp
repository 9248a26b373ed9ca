#pragma once

#include <cstdint>
#include <optional>

namespace fusedstep {

/// Dynamic loss scaling, with the defaults of `torch.amp.GradScaler`.
struct DynamicScale {
  double growth = 2;                    ///< The scale's factor after `growth_interval` good steps.
  double backoff = 0.5;                 ///< Its factor after a skipped step.
  std::int64_t growth_interval = 2000;  ///< Good steps in a row.
  double least = 1;
  double most = 0x1p64;
};

/// Settings of the step as a whole.
struct StepOptions {
  /// Whether to read the gradients first, for their norm, and skip the step if any is not finite
  /// once it is unscaled. Clipping and a dynamic scale need that pass, and turn it on.
  bool guard = false;
  /// Gradients whose joint norm is larger, once unscaled, are scaled down to this one.
  std::optional<double> clip_norm = {};
  /// What the loss was multiplied by, and gradients are divided by. By default 1, or 65536 at the
  /// start of a dynamic scale.
  std::optional<double> grad_scale = {};
  std::optional<DynamicScale> dynamic_scale = {};
  /// Of stochastic rounding.
  std::uint64_t seed = 0;
};

/// The same options with `guard` and `grad_scale` settled. Throws `std::invalid_argument` for one
/// that is out of range.
StepOptions resolve_step_options(StepOptions options);

}  // namespace fusedstep
