#pragma once

#include <functional>
#include <string>
#include <vector>

#include <fusedstep/suite/bench/case.hpp>
#include <fusedstep/suite/bench/slices.hpp>

namespace fusedstep::suite {

/// A result: a value for each of a model's, which must be the same on all ranks.
struct CheckedArray {
  std::string name;
  std::vector<Tensor> tensors;
};

/// What the reference gives for a slice of each array.
using Twin = std::function<std::vector<reference::Array>(const Slice&)>;

/// Collective. Each rank compares its share of the slices with the twin, and then the ranks compare
/// digests of everything. The verdict's digest is that of the first array. Any NaN equals any
/// other. `my_fault` is one that this rank has already found.
CheckResult check_arrays(const Job& job, const std::vector<CheckedArray>& arrays,
                         std::int64_t slice_length, const Twin& twin,
                         const std::string& my_fault = "");

/// Of the tensors' values, one after another, as a verdict has it.
std::string digest_of(const Executor& executor, std::span<const Tensor> tensors);

/// Flips the lowest bit of the last value. That would leave a NaN one, so it becomes 0.
void plant_fault(const Executor& executor, std::span<const Tensor> tensors);

}  // namespace fusedstep::suite
