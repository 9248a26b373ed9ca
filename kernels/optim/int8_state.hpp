#pragma once

#include <cstdint>
#include <type_traits>

#include <fusedstep/kernels/core/data_type.hpp>
#include <fusedstep/kernels/launch/pack.hpp>

namespace fusedstep::detail {

/// One block of 8-bit state. A code is an even step of the value's signed square root, or for a
/// square its fourth root, up to the block's largest. Roots keep the large values precise and the
/// small ones apart from zero. Rounding is stochastic, or a slow average would never move.
template <bool IsSquare>
class Int8Block {
 public:
  static_assert(int8_block == span_length);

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

  /// What to hold of a value until its block's scale is known. Most rules take a square's root
  /// anyway.
  template <class Values>
  FUSEDSTEP_INLINE static auto to_hold(const Values& values) {
    return map([](auto x) FUSEDSTEP_INLINE_LAMBDA { return bits_of(IsSquare ? sqrt(x) : x); },
               values);
  }

  /// Stores the block's scale, and returns what turns a root into 65,536ths of a code.
  template <class Wave, class Held>
  FUSEDSTEP_INLINE float choose_scale(Wave wave, Held& held, int count) const {
    // As whole numbers, magnitudes keep their order, and a NaN is the largest.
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
    float top = sqrt(float_of(largest));
    if (top < least_top) top = IsSquare && top > 0 ? least_top : 0;
    if (wave.leader()) *stored_scale() = top * (1 / steps);
    return top > 0 ? steps * 65536 / top : 0;
  }

  template <class Pack, class Bits>
  FUSEDSTEP_INLINE void encode(Pack pack, const Bits& held, float factor,
                               const Bits& dither) const {
    const auto to_code = [factor](auto x, auto bits) FUSEDSTEP_INLINE_LAMBDA {
      const auto size = IsSquare ? x : x & INT32_MAX;
      auto scaled = sqrt(float_of(size)) * factor;
      if constexpr (IsSquare) {
        scaled = max(scaled, splat<decltype(scaled)>(least_code * 65536));
      } else {
        scaled = float_of(bits_of(scaled) | (x ^ size));
      }
      return shift_down(truncate(scaled) + bits, 16);
    };
    pack.store(codes_, map(to_code, held, dither));
  }

 private:
  using Code = std::conditional_t<IsSquare, std::uint8_t, std::int8_t>;
  /// One short of what fits, since rounding may take the largest root a step further.
  static constexpr float steps = IsSquare ? 254 : 126;
  /// No square gets a lower code. Its root is then 16 times the smallest mean that a block of like
  /// gradients can store, so the rounding of a mean cannot make a weight jump.
  static constexpr float least_code = 8;
  /// Under a smaller top, a code could decode to a subnormal. Means then become zeros; squares must
  /// outlive them, and are stored against this one.
  static constexpr float least_top = IsSquare ? 0x1p-26F : 0x1p-56F;
  /// What is held for anything larger or not a number, so that no code decodes to infinity.
  static constexpr float limit = IsSquare ? 0x1p62F : 0x1p126F;

  FUSEDSTEP_INLINE float* stored_scale() const { return reinterpret_cast<float*>(codes_) - 1; }

  Code* codes_;
  float scale_;
};

}  // namespace fusedstep::detail
