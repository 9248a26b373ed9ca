#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include <fusedstep/reference/optim/parameter.hpp>
#include <fusedstep/suite/bench/exchange_twin.hpp>

namespace fusedstep::suite {

/// The checked steps of a case, by the reference, one slice at a time. A norm depends on many
/// slices, so each is found beforehand in a pass of its own.
class StepTwin {
 public:
  /// Each has fresh gradients. The later ones show whether state and residuals carry over.
  static constexpr int steps = 3;

  /// Collective.
  StepTwin(const Job& job, const StepRecipe& recipe, const StepInputs& inputs);

  static std::int64_t slice_length(const StepRecipe& recipe);

  /// How a step's result departs from the reference's. Empty if it does not.
  std::string fault_in(int step, const StepResult& result) const;
  /// Those of `UpdatePart::results`, then the exchange's, whose error goes to `last`.
  std::vector<reference::Array> results(const Slice& slice, Deviation& last) const;

 private:
  /// A slice's gradient in each step, before it is rounded for the optimizer.
  std::vector<reference::Array> gradients(const Slice& slice, int step_count,
                                          Deviation* last = nullptr) const;
  void find_factors(const Job& job, std::span<const Slice> slices);
  void find_tensor_norms(const Job& job, std::span<const Slice> slices);
  /// Norms of blocks for which no tensor's norm is known yet go to `unknown`.
  reference::Parameter updated(const Slice& slice, const std::vector<reference::Array>& gradients,
                               std::vector<double>& unknown) const;

  const StepRecipe& recipe_;
  const StepInputs& inputs_;
  std::optional<ExchangeTwin> exchange_;
  std::array<double, steps> factors_{}, grad_norms_{};
  /// By tensor, in the order in which its steps ask for them.
  std::vector<std::vector<double>> tensor_norms_;
};

}  // namespace fusedstep::suite
