#pragma once

#include <cstdint>

#include <fusedstep/kernels/launch/wave.hpp>

// The warp-level primitives, once as CUDA's instructions and once for the emulator. All 32 lanes
// must make each call.
#if defined(__CUDA_ARCH__)
#define FUSEDSTEP_HAS_WARPS

namespace fusedstep::detail::warp {

inline constexpr unsigned all_lanes = 0xffffffffU;

/// Returns the `x` of lane `this_lane ^ mask`.
template <class Value>
FUSEDSTEP_INLINE Value shuffle_xor(Value x, int mask) {
  return __shfl_xor_sync(all_lanes, x, mask);
}

/// Returns a word whose bit j is the `vote` of lane j.
FUSEDSTEP_INLINE std::uint32_t ballot(bool vote) { return __ballot_sync(all_lanes, vote); }

/// Waits for all lanes. Afterwards each lane sees what the others stored before the call.
FUSEDSTEP_INLINE void synchronise() { __syncwarp(); }

}  // namespace fusedstep::detail::warp

#elif defined(FUSEDSTEP_EMULATED_WARPS)
#define FUSEDSTEP_HAS_WARPS

#include <fusedstep/kernels/emulator/lanes.hpp>

namespace fusedstep::detail::warp {

template <class Value>
FUSEDSTEP_INLINE Value shuffle_xor(Value x, int mask) {
  std::uint64_t word = 0;
  __builtin_memcpy(&word, &x, sizeof(x));
  const emulator::GatheredWords gathered = emulator::all_gather(word);
  __builtin_memcpy(&x, &gathered.words[gathered.lane ^ mask], sizeof(x));
  return x;
}

FUSEDSTEP_INLINE std::uint32_t ballot(bool vote) {
  const emulator::GatheredWords gathered = emulator::all_gather(vote ? 1 : 0);
  std::uint32_t bits = 0;
  for (int lane = 0; lane < lanes; ++lane)
    bits |= static_cast<std::uint32_t>(gathered.words[lane] << lane);
  return bits;
}

FUSEDSTEP_INLINE void synchronise() { emulator::all_gather(0); }

}  // namespace fusedstep::detail::warp
#endif
