#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include <fusedstep/comm/plan/spec.hpp>
#include <fusedstep/kernels/core/choices.hpp>

// A schedule is the path of a collective's messages and the size of its buckets. Which one is
// fastest within a node depends on the processor, the MPI library and the size of the tensors. A
// collective on CPUs therefore times a small copy of itself with each.
namespace fusedstep::detail {

/// Returns a valid `spec` with its `path` set, and its `bucket_bytes` if that was 0. `calls` is the
/// transport's own. This is collective, and all ranks get the same schedule.
ExchangeSpec with_schedule(const Executor& executor, const std::shared_ptr<Transport>& transport,
                           CallQueue& calls, ExchangeSpec spec);

/// Describes the schedule of `spec` in the words of the program's flags.
Choices schedule_choices(const Transport& transport, const ExchangeSpec& spec);

/// Returns the collective that stands in for `spec` in trials. It has the same operation, codec and
/// workers, but at most 2 MiB of values on a rank. It is empty if a call is too short for its
/// schedule to matter.
std::optional<ExchangeSpec> trial_spec(const ExchangeSpec& spec, int ranks);

/// Times some candidates in turns, and returns the one with which the slowest rank is fastest. It
/// keeps the first unless another is clearly faster, or if a call takes so long that the ranks must
/// be waiting for a network or for their cores. This is collective.
/// @param trial Runs one call with a candidate, and returns the seconds that it took on this rank.
std::size_t fastest_on_all_ranks(Transport& transport, std::size_t candidates,
                                 const std::function<double(std::size_t)>& trial);

}  // namespace fusedstep::detail
