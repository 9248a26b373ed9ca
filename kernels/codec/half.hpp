#pragma once

#include <fusedstep/kernels/codec/block.hpp>
#include <fusedstep/kernels/codec/small_float.hpp>
#include <fusedstep/kernels/core/half.hpp>

namespace fusedstep::detail {

/// Rounds each value to bf16 or f16. A value that is not finite, or that rounds to infinity,
/// becomes NaN, which `store_residual` requires.
template <class Half>
struct HalfCodec : BlockCodec {
  static constexpr bool is_bf16 = std::is_same_v<Half, Bf16>;
  static constexpr const char* name = is_bf16 ? "bf16" : "f16";
  static constexpr int block = 1024;
  static constexpr bool has_short_range = !is_bf16, is_elementwise = true;

  template <class Real>
  static int wire_bytes(int count) {
    return row_count(count) * lanes * 2;
  }

  template <class Block>
  FUSEDSTEP_INLINE static void encode(const Block& values, std::byte* wire) {
    values.stream([&](int row, const auto& x) FUSEDSTEP_INLINE_LAMBDA {
      auto rounded = map([](auto v) FUSEDSTEP_INLINE_LAMBDA { return round(v); }, to_f32(x));
      auto codes = map([](const auto& r) FUSEDSTEP_INLINE_LAMBDA { return r.code; }, rounded);
      auto decoded = map([](const auto& r) FUSEDSTEP_INLINE_LAMBDA { return r.value; }, rounded);
      values.rows.store_codes(reinterpret_cast<std::uint16_t*>(wire), row, codes);
      values.store_residual(row, x, from_f32<typename Block::Real>(decoded));
    });
  }

  template <class Rows>
  FUSEDSTEP_INLINE static typename Rows::Row decode(Rows rows, int /*count*/, const std::byte* wire,
                                                    int row) {
    return from_f32<typename Rows::Real>(
        map([](auto code) FUSEDSTEP_INLINE_LAMBDA { return Half::widen(code); },
            rows.load_codes(reinterpret_cast<const std::uint16_t*>(wire), row)));
  }

 private:
  /// Returns the code of `x` in the upper half of a word, and what that code decodes to.
  template <class Value>
  FUSEDSTEP_INLINE static Rounded<Value> round(Value x) {
    using Bits = decltype(bits_of(x));
    const Bits nan = splat<Bits>(0x7fff0000U);  // It is a NaN as f32, as bf16 and as f16.
    if constexpr (is_bf16) {
      const Bits code = abs(x) < 0x1.ffp127F ? Bf16::narrow_number(x) & 0xffff0000U : nan;
      return {.code = code, .value = Bf16::widen(code)};
    } else {
      const Bits sign = bits_of(x) ^ bits_of(abs(x));
      auto rounded = SmallFloat<5, 10>::round(abs(x));
      const auto in_range = abs(x) < 65520.0F;
      return {.code = in_range ? rounded.code << 16 | sign : nan,
              .value = float_of(in_range ? bits_of(rounded.value) | sign : nan)};
    }
  }
};

using Bf16Codec = HalfCodec<Bf16>;
using F16Codec = HalfCodec<F16>;

}  // namespace fusedstep::detail
