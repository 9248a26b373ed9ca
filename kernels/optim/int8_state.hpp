#pragma once

#include <cstdint>
#include <type_traits>

#include <fusedstep/kernels/core/data_type.hpp>
#include <fusedstep/kernels/launch/pack.hpp>

namespace fusedstep::detail {

/// Loads and stores one block of 8-bit optimizer state, which is an f32 scale and 128 codes. Blocks
/// with their own scales follow Dettmers et al., "8-bit Optimizers via Block-wise Quantization",
/// 2022, but a code holds a square root or a fourth root, which needs no table:
///
///   a mean     = y * abs(y)   with y = code * scale, and a code from -127 to 127
///   a square   = y^4          with y = code * scale, and a code from 8 to 255
///
/// Roots keep the large values precise and the small ones apart from zero. Rounding is stochastic,
/// or a slow moving average would never move.
///
/// Storing takes three calls, since the scale depends on the whole block: `to_pending` for each
/// pack, `choose_scale` once, and `encode` for each pack.
template <bool IsSquare>
class Int8Block {
 public:
  static_assert(int8_block == span_length);

  /// Refers to the block that starts at value `first` of `array`, and reads its present scale.
  FUSEDSTEP_INLINE Int8Block(void* array, std::int64_t first)
      : codes_(static_cast<Code*>(array) + sizeof(float) +
               static_cast<std::uint64_t>(first) / int8_block * int8_block_bytes),
        scale_(*stored_scale()) {}

  template <class Pack>
  FUSEDSTEP_INLINE auto load(Pack pack) const {
    const auto decode = [scale = scale_](auto code) FUSEDSTEP_INLINE_LAMBDA {
      const auto x = to_float(code) * scale;
      return IsSquare ? (x * x) * (x * x) : x * abs(x);
    };
    return map(decode, pack.load(codes_));
  }

  template <class Pack>
  FUSEDSTEP_INLINE void prefetch(Pack pack, std::int64_t bytes) const {
    pack.prefetch(codes_, bytes);
  }

  /// Returns the bits to keep of new values until the scale is known. The fourth root of a square
  /// takes two square roots. The first is taken here, since most rules compute it anyway.
  template <class Values>
  FUSEDSTEP_INLINE static auto to_pending(const Values& values) {
    return map([](auto x) FUSEDSTEP_INLINE_LAMBDA { return bits_of(IsSquare ? sqrt(x) : x); },
               values);
  }

  /// Stores the scale at which the largest pending value gets `max_code`. Returns the factor that
  /// turns a root into a code in fixed point, with 16 bits of fraction.
  template <class Wave, class SpanArray>
  FUSEDSTEP_INLINE float choose_scale(Wave wave, SpanArray& held, int count) const {
    // The bits of magnitudes, read as integers, have the magnitudes' order, with NaN as the
    // largest.
    std::uint32_t largest = wave.combine(
        held, [](auto x) FUSEDSTEP_INLINE_LAMBDA { return IsSquare ? x : x & INT32_MAX; },
        [](auto a, auto b) FUSEDSTEP_INLINE_LAMBDA { return max(a, b); });
    if (largest > bits_of(limit)) [[unlikely]] {
      const auto saturate = [](auto bits) FUSEDSTEP_INLINE_LAMBDA {
        using Value = decltype(float_of(bits));
        return bits_of(max(min(float_of(bits), splat<Value>(limit)), splat<Value>(-limit)));
      };
      wave.each_pack(count, [&](auto pack) FUSEDSTEP_INLINE_LAMBDA {
        pack.set(held, map(saturate, pack.get(held)));
      });
      largest = bits_of(limit);
    }
    float max_root = sqrt(float_of(largest));
    if (max_root < root_floor) max_root = IsSquare && max_root > 0 ? root_floor : 0;
    if (wave.leader()) *stored_scale() = max_root * (1 / max_code);
    return max_root > 0 ? max_code * 65536 / max_root : 0;
  }

  /// Stores the codes of a pack. Adding 16 random bits to the fraction and dropping it rounds up
  /// with a probability that equals the fraction.
  template <class Pack, class Bits>
  FUSEDSTEP_INLINE void encode(Pack pack, const Bits& held, float factor,
                               const Bits& dither) const {
    const auto to_code = [factor](auto x, auto bits) FUSEDSTEP_INLINE_LAMBDA {
      auto scaled = float_of(x);
      if constexpr (IsSquare) {
        // The pending value is a root, so it is 0 or above 2^-75. If 0 gives NaN, `max` drops that.
        scaled = max(sqrt_without_divider(scaled) * factor,
                     splat<decltype(scaled)>(min_square_code * 65536));
      } else {
        scaled = float_of(bits_of(sqrt(abs(scaled)) * factor) | (x & 0x80000000U));
      }
      return shift_right_signed(truncate(scaled) + bits, 16);
    };
    pack.store(codes_, map(to_code, held, dither));
  }

 private:
  using Code = std::conditional_t<IsSquare, std::uint8_t, std::int8_t>;
  /// The code of the block's largest value. It is one less than fits, since rounding may add one.
  static constexpr float max_code = IsSquare ? 254 : 126;
  /// The lowest code of a square. Its root is 16 times the smallest mean that a block of similar
  /// gradients can store, so a rounded mean over a vanished square cannot make a weight jump.
  static constexpr float min_square_code = 8;
  /// If the largest root is below this, a code could decode to a subnormal. Means then become
  /// zeros. Squares must outlast their means, so they are scaled as if this were the largest root.
  static constexpr float root_floor = IsSquare ? 0x1p-26F : 0x1p-56F;
  /// This replaces a pending value that is larger or is NaN, so that no code decodes to infinity.
  static constexpr float limit = IsSquare ? 0x1p62F : 0x1p126F;

  FUSEDSTEP_INLINE float* stored_scale() const { return reinterpret_cast<float*>(codes_) - 1; }

  Code* codes_;
  float scale_;
};

}  // namespace fusedstep::detail
