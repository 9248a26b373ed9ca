#pragma once

#include <cstdint>

// A warp on one host thread. Its lanes take turns: each runs until it needs the others.
namespace fusedstep::detail::emulator {

using LaneBody = void (*)(const void* body, int lane, std::int64_t item);

/// Runs the 32 lanes of an item, and returns whether they all met equally often, as they must on a
/// GPU. Odd items start from the last lane, so that code which relies on an order goes wrong.
bool run_lanes(LaneBody lane_body, const void* body, std::int64_t item);

struct Meeting {
  int lane;                    ///< The caller's.
  const std::uint64_t* words;  ///< By lane, until the caller's next meeting.
};

/// For a running lane: offers a word, and returns once all lanes have.
Meeting meet(std::uint64_t word);

}  // namespace fusedstep::detail::emulator
