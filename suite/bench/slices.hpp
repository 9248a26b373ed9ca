#pragma once

#include <functional>
#include <span>
#include <vector>

#include <fusedstep/kernels/core/chunks.hpp>
#include <fusedstep/kernels/core/tensor.hpp>
#include <fusedstep/reference/core/array.hpp>
#include <fusedstep/reference/values.hpp>
#include <fusedstep/suite/job/job.hpp>

// Values are made and checked a slice at a time, so that neither takes much memory. Functions that
// are given a slice are called from several threads.
namespace fusedstep::suite {

using Slice = detail::Chunk;

/// Sets tensors to what `make` gives for each slice, rounded to their type.
void fill_tensors(const Executor& executor, std::span<const Tensor> tensors,
                  const std::function<reference::Values(const Slice&)>& make);

enum class Threads : std::uint8_t { all, one };

/// Collective. What `measure` gives for each slice, of which each rank does its share.
std::vector<std::vector<double>> survey(
    const Job& job, std::span<const Slice> slices,
    const std::function<std::vector<double>(const Slice&)>& measure,
    Threads threads = Threads::all);

/// Collective. For each tensor, the sums over this rank's share of its slices of the `count`
/// numbers that `measure` gives for their values.
std::vector<double> sum_over_slices(
    const Job& job, std::span<const Tensor> tensors, std::size_t count,
    const std::function<std::vector<double>(const Slice&, const reference::Values&)>& measure);

/// Gives `use` consecutive runs of slices, each of a few megabytes.
void for_each_batch(std::span<const Slice> slices,
                    const std::function<void(std::span<const Slice>)>& use);

/// Threads may copy to and from host memory, but only one may talk to a device.
void for_each_transfer(const Executor& executor, std::int64_t count,
                       const std::function<void(std::int64_t)>& transfer);

std::byte* start_of(std::span<const Tensor> tensors, const Slice& slice);

/// Also makes NaNs plain.
void download(const Executor& executor, std::span<const Tensor> tensors, const Slice& slice,
              reference::Array& to);

}  // namespace fusedstep::suite
