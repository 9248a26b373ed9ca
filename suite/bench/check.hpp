#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <fusedstep/kernels/core/chunks.hpp>
#include <fusedstep/kernels/core/tensor.hpp>
#include <fusedstep/reference/values.hpp>
#include <fusedstep/suite/bench/case.hpp>
#include <fusedstep/suite/job/job.hpp>

// Values are made and checked a slice at a time, so that neither takes much memory.
namespace fusedstep::suite {

using Slice = detail::Chunk;

/// Sets tensors to what `make` gives for each slice. It is called from several threads.
void fill_tensors(const Executor& executor, std::span<const Tensor> tensors,
                  const std::function<void(const Slice&, std::span<float>)>& make);

/// A result: a value for each of a model's, which must be the same on all ranks.
struct CheckedArray {
  std::string name;
  std::vector<Tensor> tensors;
};

/// What the reference gives for a slice of each array. It is called from several threads.
using Twin = std::function<std::vector<reference::Values>(const Slice&)>;

/// Collective. Each rank compares its share of the slices with the twin, and then the ranks compare
/// digests of everything. The verdict's digest is that of the first array. Any NaN equals any
/// other, since processors differ in the bits that they give one.
Verdict check_arrays(const Job& job, const std::vector<CheckedArray>& arrays,
                     std::int64_t slice_length, const Twin& twin);

}  // namespace fusedstep::suite
