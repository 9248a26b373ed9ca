#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include <fusedstep/kernels/core/chunks.hpp>
#include <fusedstep/kernels/core/tensor.hpp>
#include <fusedstep/reference/core/array.hpp>
#include <fusedstep/reference/values.hpp>
#include <fusedstep/suite/bench/case.hpp>
#include <fusedstep/suite/job/job.hpp>

// Values are made and checked a slice at a time, so that neither takes much memory. Functions that
// are given a slice are called from several threads.
namespace fusedstep::suite {

using Slice = detail::Chunk;

/// Sets tensors to what `make` gives for each slice, rounded to their type.
void fill_tensors(const Executor& executor, std::span<const Tensor> tensors,
                  const std::function<reference::Values(const Slice&)>& make);

/// Collective. What `measure` gives for each slice, of which each rank does its share. It must give
/// as many numbers for one slice as for another.
std::vector<std::vector<double>> survey(
    const Job& job, std::span<const Slice> slices,
    const std::function<std::vector<double>(const Slice&)>& measure);

/// Collective. For each tensor, the sums over this rank's share of its slices of the `count`
/// numbers that `measure` gives for their values.
std::vector<double> sum_over_slices(
    const Job& job, std::span<const Tensor> tensors, std::size_t count,
    const std::function<std::vector<double>(const Slice&, const reference::Values&)>& measure);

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
Verdict check_arrays(const Job& job, const std::vector<CheckedArray>& arrays,
                     std::int64_t slice_length, const Twin& twin, const std::string& my_fault = "");

}  // namespace fusedstep::suite
