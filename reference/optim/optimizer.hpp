#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <fusedstep/kernels/optim/step_options.hpp>
#include <fusedstep/reference/optim/parameter.hpp>

namespace fusedstep::reference {

/// Returns whether the guard accepts a gradient at the loss `scale`. A gradient that will be
/// `clipped` only has to be finite as it is given.
bool is_finite_unscaled(const Array& gradient, double scale, bool clipped);

/// The reference for a whole optimizer step: the guard, clipping, loss scaling and the updates.
class Optimizer {
 public:
  /// `options` must have been through `resolve_step_options`.
  Optimizer(std::string rule, const StepOptions& options);

  /// Updates the parameters that have a gradient. Returns false if the guard skips the step.
  bool step(std::vector<Parameter>& parameters, const std::vector<std::optional<Array>>& gradients);

  /// Does the part of a step that concerns all tensors. It takes the norm of the scaled gradients,
  /// updates the loss scale, and returns the factor that unscales and clips the gradients.
  double begin_step(double scaled_norm);
  void skip_step();

  /// Returns the unscaled norm of the last step's gradients.
  double grad_norm() const { return grad_norm_; }
  /// Returns the loss scale of the next step.
  double grad_scale() const { return grad_scale_; }

 private:
  std::string rule_;
  StepOptions options_;
  double grad_scale_;
  double grad_norm_ = 0;
  std::int64_t good_steps_ = 0;
};

}  // namespace fusedstep::reference
