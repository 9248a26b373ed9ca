#pragma once

#include <cstdint>
#include <vector>

#include <fusedstep/reference/core/array.hpp>
#include <fusedstep/suite/bench/step_inputs.hpp>

namespace fusedstep::suite {

/// The sums of squares that make a relative error.
struct Deviation {
  double error = 0, exact = 0;

  Deviation& operator+=(const Deviation& other) {
    error += other.error;
    exact += other.exact;
    return *this;
  }
  double relative() const;
};

/// A case's exchange by the reference, one slice at a time. Its arguments must outlive it.
class ExchangeTwin {
 public:
  ExchangeTwin(const StepRecipe& recipe, const StepInputs& inputs);

  /// The most values in one block.
  static std::int64_t longest_block(const AllReduceOptions& options);

  /// The result of each of the first steps. If given, `last` is set to the last one's deviation.
  std::vector<reference::Array> results(const Slice& slice, int steps,
                                        Deviation* last = nullptr) const;

 private:
  template <class Real>
  std::vector<reference::Array> results_in(const Slice& slice, int steps, Deviation* last) const;
  /// The whole blocks that hold a slice.
  Slice widened(const Slice& slice) const;

  const ExchangeRecipe& recipe_;
  const StepInputs& inputs_;
  std::vector<std::int64_t> sizes_;
};

}  // namespace fusedstep::suite
