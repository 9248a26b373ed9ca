#pragma once

#include <cstdint>
#include <vector>

#include <fusedstep/reference/core/array.hpp>
#include <fusedstep/suite/bench/step_inputs.hpp>

namespace fusedstep::suite {

/// The two sums of a relative error in the 2-norm.
struct SquaredError {
  double error = 0;  ///< The sum of the squared differences from the exact result.
  double exact = 0;  ///< The sum of the exact result's squares.

  SquaredError& operator+=(const SquaredError& other) {
    error += other.error;
    exact += other.exact;
    return *this;
  }
  /// Returns sqrt(error / exact), or 0 if there is no error.
  double relative() const;
};

/// Computes a case's exchange with the reference, one slice at a time. The constructor's arguments
/// must outlive it.
class ExchangeTwin {
 public:
  ExchangeTwin(const WorkloadConfig& config, const StepInputs& inputs);

  /// Returns the number of values in the codec's longest block.
  static std::int64_t longest_block(const AllReduceOptions& options);

  /// Returns the slice's result in each of the first `steps` steps. If `last` is given, the error
  /// of the last step is added to it.
  std::vector<reference::Array> results(const Slice& slice, int steps,
                                        SquaredError* last = nullptr) const;

 private:
  template <class Real>
  std::vector<reference::Array> results_in(const Slice& slice, int steps, SquaredError* last) const;
  /// Returns the smallest range of whole codec blocks that contains a slice.
  Slice widened(const Slice& slice) const;

  const ExchangeConfig& config_;
  const StepInputs& inputs_;
  std::vector<std::int64_t> sizes_;
};

}  // namespace fusedstep::suite
