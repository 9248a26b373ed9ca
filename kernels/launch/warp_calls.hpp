#pragma once

#include <cstdint>

#include <fusedstep/kernels/launch/wave.hpp>

// All that the lanes of a warp ask of each other: CUDA's instructions, or their emulation. Every
// lane must make each call.
#if defined(__CUDA_ARCH__)
#define FUSEDSTEP_HAS_WARPS

namespace fusedstep::detail::warp {

inline constexpr unsigned all_lanes = 0xffffffffU;

/// The `x` of the lane whose number differs from this one's by the bits of `mask`.
template <class Value>
FUSEDSTEP_INLINE Value from_partner(Value x, int mask) {
  return __shfl_xor_sync(all_lanes, x, mask);
}

/// Bit j is the `vote` of lane j.
FUSEDSTEP_INLINE std::uint32_t ballot(bool vote) { return __ballot_sync(all_lanes, vote); }

/// After this, a lane sees what the others stored before it.
FUSEDSTEP_INLINE void synchronise() { __syncwarp(); }

}  // namespace fusedstep::detail::warp

#elif defined(FUSEDSTEP_EMULATED_WARPS)
#define FUSEDSTEP_HAS_WARPS

#include <fusedstep/kernels/emulator/lanes.hpp>

namespace fusedstep::detail::warp {

template <class Value>
FUSEDSTEP_INLINE Value from_partner(Value x, int mask) {
  std::uint64_t word = 0;
  __builtin_memcpy(&word, &x, sizeof(x));
  const emulator::Meeting met = emulator::meet(word);
  __builtin_memcpy(&x, &met.words[met.lane ^ mask], sizeof(x));
  return x;
}

FUSEDSTEP_INLINE std::uint32_t ballot(bool vote) {
  const emulator::Meeting met = emulator::meet(vote ? 1 : 0);
  std::uint32_t bits = 0;
  for (int lane = 0; lane < lanes; ++lane)
    bits |= static_cast<std::uint32_t>(met.words[lane] << lane);
  return bits;
}

FUSEDSTEP_INLINE void synchronise() { emulator::meet(0); }

}  // namespace fusedstep::detail::warp
#endif
