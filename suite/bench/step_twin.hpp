#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include <fusedstep/kernels/optim/step_result.hpp>
#include <fusedstep/reference/optim/parameter.hpp>
#include <fusedstep/suite/bench/exchange_twin.hpp>

namespace fusedstep::suite {

/// Computes the checked steps of a case with the reference, one slice at a time, so that a check
/// needs little memory. A norm depends on many slices, so the constructor finds each norm first, in
/// a pass of its own.
class StepTwin {
 public:
  /// The number of checked steps. Each has fresh gradients, and the later ones show whether state
  /// and residuals carry over.
  static constexpr int steps = 3;

  /// Collective. Throws `SharedFailure` if the guard would skip a step, which leaves nothing to
  /// time.
  StepTwin(const Job& job, const WorkloadConfig& config, const StepInputs& inputs);

  /// Returns the length of the slices that `results` must be given.
  static std::int64_t slice_length(const WorkloadConfig& config);

  /// Returns how a step's gradient norm differs from the reference's, or an empty string.
  std::string fault_in(int step, const StepResult& result) const;
  /// Returns a slice of each of `ModelWeights::checked_arrays` after the last step, and then of the
  /// exchange's result, whose error is added to `last`.
  std::vector<reference::Array> results(const Slice& slice, SquaredError& last) const;

 private:
  /// Returns a slice's gradient in each step, before it is rounded for the optimizer.
  std::vector<reference::Array> gradients(const Slice& slice, int step_count,
                                          SquaredError* last = nullptr) const;
  /// Finds the global gradient norm of each step, and the factor that clips and unscales.
  void find_factors(const Job& job, std::span<const Slice> slices);
  void find_tensor_norms(const Job& job, std::span<const Slice> slices);
  /// Returns the slice after a step on each of `gradients`. If the rule asks for a norm of the
  /// whole tensor that is not known yet, this slice's block norms are appended to `unknown`.
  reference::Parameter updated(const Slice& slice, const std::vector<reference::Array>& gradients,
                               std::vector<double>& unknown) const;

  const WorkloadConfig& config_;
  const StepInputs& inputs_;
  std::optional<ExchangeTwin> exchange_;
  std::array<double, steps> factors_{}, grad_norms_{};
  /// For each tensor, its norms in the order in which its steps ask for them.
  std::vector<std::vector<double>> tensor_norms_;
};

}  // namespace fusedstep::suite
