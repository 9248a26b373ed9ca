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

/// Whether `map_slices` calls its function on all threads, or only on the calling one.
enum class Threads : std::uint8_t { all, one };

/// Collective. Returns what `measure` gives for each slice. The ranks take the slices in turns.
std::vector<std::vector<double>> map_slices(
    const Job& job, std::span<const Slice> slices,
    const std::function<std::vector<double>(const Slice&)>& measure,
    Threads threads = Threads::all);

/// Collective. The ranks take the slices of `tensors` in turns, and `measure` gives `count` numbers
/// for each. Returns this rank's sums of those: `count` for each tensor.
std::vector<double> sum_over_slices(
    const Job& job, std::span<const Tensor> tensors, std::size_t count,
    const std::function<std::vector<double>(const Slice&, const reference::Values&)>& measure);

/// Calls `use` on consecutive batches of slices, each of a few megabytes.
void for_each_batch(std::span<const Slice> slices,
                    const std::function<void(std::span<const Slice>)>& use);

/// Calls `transfer(i)` for each i below `count`: on all threads for host memory, and on one for a
/// device.
void for_each_transfer(const Executor& executor, std::int64_t count,
                       const std::function<void(std::int64_t)>& transfer);

/// Returns the address of the first value of a slice.
std::byte* start_of(std::span<const Tensor> tensors, const Slice& slice);

/// Copies a slice to the host, and gives every NaN the same bits.
void download(const Executor& executor, std::span<const Tensor> tensors, const Slice& slice,
              reference::Array& to);

}  // namespace fusedstep::suite
