#pragma once

#include <cstdint>

#include <fusedstep/kernels/launch/pack.hpp>

namespace fusedstep::detail {

/// Returns the first two words of Philox4x32-10 for the counter (step, tensor, purpose) and the key
/// `seed`. See Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011).
///
/// Kernels cannot call the authors' library, Random123, since its functions are not always inlined.
/// The reference does call it, and the tests compare the two.
FUSEDSTEP_INLINE std::uint64_t philox_key(std::uint64_t seed, std::uint32_t purpose,
                                          std::uint32_t tensor, std::uint64_t step) {
  const auto low = [](std::uint64_t x)
                       FUSEDSTEP_INLINE_LAMBDA { return static_cast<std::uint32_t>(x); };
  std::uint32_t word[] = {low(step), low(step >> 32), tensor, purpose};
  for (std::uint32_t round = 0; round < 10; ++round) {
    const std::uint64_t first = std::uint64_t{0xd2511f53} * word[0];
    const std::uint64_t second = std::uint64_t{0xcd9e8d57} * word[2];
    word[0] = low(second >> 32) ^ word[1] ^ (low(seed) + round * 0x9e3779b9U);
    word[2] = low(first >> 32) ^ word[3] ^ (low(seed >> 32) + round * 0xbb67ae85U);
    word[1] = low(second);
    word[3] = low(first);
  }
  return word[0] | std::uint64_t{word[1]} << 32;
}

/// Generates 16 random bits for each value of one span, for stochastic rounding.
///
/// Running Philox for every value would cost more than the memory traffic, so it only gives one key
/// for each tensor and step. SplitMix64 turns that key into a 32-bit start and stride for each
/// span. Value i then gets the upper half of `start + i * stride`, which makes the bits of any two
/// values independent.
class Dither {
 public:
  /// `key` comes from `philox_key`, and `span` is a number that no other span of the tensor has.
  FUSEDSTEP_INLINE Dither(std::uint64_t key, std::uint64_t span)
      : word_(key + span * 0x9e3779b97f4a7c15) {
    word_ = (word_ ^ word_ >> 30) * 0xbf58476d1ce4e5b9;
    word_ = (word_ ^ word_ >> 27) * 0x94d049bb133111eb;
    word_ ^= word_ >> 31;
  }

  /// Returns the bits for the rest of the span, so that value `count` takes the place of value 0.
  FUSEDSTEP_INLINE Dither skip(int count) const {
    const std::uint64_t stride = word_ >> 32;
    Dither rest = *this;
    rest.word_ = stride << 32 | static_cast<std::uint32_t>(word_ + count * stride);
    return rest;
  }

  template <class Pack>
  FUSEDSTEP_INLINE auto operator()(Pack pack) const {
    return map(
        [](auto x) FUSEDSTEP_INLINE_LAMBDA { return x >> 16; },
        pack.sequence(static_cast<std::uint32_t>(word_), static_cast<std::uint32_t>(word_ >> 32)));
  }

 private:
  std::uint64_t word_;
};

}  // namespace fusedstep::detail
