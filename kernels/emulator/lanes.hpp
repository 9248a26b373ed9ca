#pragma once

#include <cstdint>

// Emulates a CUDA warp on one host thread. The 32 lanes take turns, and each runs until it needs a
// value from the others.
namespace fusedstep::detail::emulator {

/// Runs one lane of a kernel's `body` on one item.
using LaneBody = void (*)(const void* body, int lane, std::int64_t item);

/// Runs the 32 lanes of an item. Returns whether all of them called `all_gather` equally often, as
/// they must on a GPU. Odd items start with the last lane, which exposes code that relies on an
/// order among lanes.
bool run_lanes(LaneBody lane_body, const void* body, std::int64_t item);

struct GatheredWords {
  int lane;                    ///< The number of the calling lane.
  const std::uint64_t* words;  ///< Each lane's word. They are valid until the caller's next call.
};

/// Contributes a word from the running lane, and returns once all lanes have contributed theirs.
/// Shuffles, ballots and barriers are all built on this.
GatheredWords all_gather(std::uint64_t word);

}  // namespace fusedstep::detail::emulator
