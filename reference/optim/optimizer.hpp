#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <fusedstep/kernels/optim/step_options.hpp>
#include <fusedstep/reference/optim/parameter.hpp>

namespace fusedstep::reference {

/// The guard's test. A gradient that will be clipped only has to be finite as it is given.
bool is_finite_unscaled(const Array& gradient, double scale, bool clipped);

/// Steps over whole lists of tensors.
class Optimizer {
 public:
  /// `options` are as `resolve_step_options` leaves them.
  Optimizer(std::string rule, const StepOptions& options);

  /// Updates the parameters that have a gradient. Returns false if the guard skips the step.
  bool step(std::vector<Parameter>& parameters, const std::vector<std::optional<Array>>& gradients);

  /// The part of a step that concerns all tensors: it takes the norm of the gradients as they are
  /// given, moves the scale, and returns what they are multiplied by.
  double begin_step(double scaled_norm);
  void skip_step();

  /// Of the last step.
  double grad_norm() const { return grad_norm_; }
  /// For the next step.
  double grad_scale() const { return grad_scale_; }

 private:
  std::string rule_;
  StepOptions options_;
  double grad_scale_;
  double grad_norm_ = 0;
  std::int64_t good_steps_ = 0;
};

}  // namespace fusedstep::reference
