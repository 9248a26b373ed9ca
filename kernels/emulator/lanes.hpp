#pragma once

#include <cstddef>
#include <cstdint>

#include <fusedstep/kernels/launch/block.hpp>
#include <fusedstep/kernels/launch/wave.hpp>

// Emulates a CUDA warp or thread block on one host thread. Its lanes take turns, and each runs
// until it needs a value from the others or reaches a barrier. So where a barrier is missing, the
// first lane always gets ahead of the rest.
namespace fusedstep::detail::emulator {

/// Runs one lane of a kernel's `body` on one item.
using LaneBody = void (*)(const void* body, int lane, std::int64_t item);

/// Runs the lanes of an item: the 32 of a warp, or the `threads` of a block. Returns whether all of
/// them called `all_gather` equally often, as they must on a GPU. Odd items start with the last
/// lane, which exposes code that relies on an order among lanes.
bool run_lanes(LaneBody lane_body, const void* body, std::int64_t item, int threads = lanes);

struct GatheredWords {
  int lane;                    ///< The number of the calling lane.
  const std::uint64_t* words;  ///< Each lane's word. They are valid until the caller's next call.
};

/// Contributes a word from the running lane, and returns once all lanes have contributed theirs.
/// Shuffles, ballots and barriers are all built on this.
GatheredWords all_gather(std::uint64_t word);

/// Returns the shared memory of the running item, of at most `max_shared_bytes`. It starts as NaNs
/// in each item, so a read of what no lane has written spoils the result.
void* shared_memory(std::size_t bytes);

}  // namespace fusedstep::detail::emulator
