#pragma once

#include <functional>
#include <string>
#include <vector>

#include <fusedstep/suite/bench/slices.hpp>
#include <fusedstep/suite/bench/workload.hpp>

namespace fusedstep::suite {

/// An array to compare with the reference. It has the model's sizes, and is the same on all ranks.
struct CheckedArray {
  std::string name;
  std::vector<Tensor> tensors;
};

/// Returns the reference's values for a slice of each checked array.
using Twin = std::function<std::vector<reference::Array>(const Slice&)>;

/// Collective. The ranks take turns to compare slices with the twin, and then compare their digests
/// of all arrays with each other. Any NaN equals any other. The digest in the result is that of the
/// first array. `my_fault` is a fault that this rank has already found, or empty.
CheckResult check_arrays(const Job& job, const std::vector<CheckedArray>& arrays,
                         std::int64_t slice_length, const Twin& twin,
                         const std::string& my_fault = "");

/// Returns the digest of the tensors' values, as `check_arrays` computes it.
std::string digest_of(const Executor& executor, std::span<const Tensor> tensors);

/// Flips the lowest bit of the last value. A NaN would stay a NaN, so it is set to 0 instead.
void plant_fault(const Executor& executor, std::span<const Tensor> tensors);

}  // namespace fusedstep::suite
