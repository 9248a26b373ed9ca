#pragma once

#include <fusedstep/kernels/codec/block.hpp>

namespace fusedstep::detail {

/// The formats MXFP8 (e4m3) and MXFP4 (e2m1) of the OCP Microscaling Formats specification. Each
/// row of 32 values has a power of two as its scale, and each value is a small float times that
/// scale.
///
/// A row on the wire is one byte with the scale's exponent plus 127, where 255 stands for NaN, and
/// then its codes.
template <int ExponentBits, int FractionBits>
struct MicroscaledCodec : BlockCodec {
  static constexpr int bits = 1 + ExponentBits + FractionBits;
  static constexpr const char* name = bits == 8 ? "fp8" : "mxfp4";
  static constexpr int block = lanes;

  template <class Real>
  static int wire_bytes(int count) {
    return row_count(count) * row_bytes;
  }

  template <class Block>
  FUSEDSTEP_INLINE static void encode(const Block& values, std::byte* wire) {
    const auto rows = values.rows;
    values.stream([&](int row, const auto& x) FUSEDSTEP_INLINE_LAMBDA {
      auto singles = map([](auto v) FUSEDSTEP_INLINE_LAMBDA { return to_f32(v); }, x);
      // The scale takes the row's largest exponent to the small float's largest. The exponents of
      // f32 and of the scale are biased by 127.
      const int largest_exponent =
          rows.fold(map([](auto v) FUSEDSTEP_INLINE_LAMBDA { return magnitude_key(v); }, singles),
                    Max{}) >>
          23;
      const std::uint32_t exponent =
          largest_exponent == 255 ? 255 : max(largest_exponent - max_exponent, 0);
      const float inverse = largest_exponent == 255 ? 0 : float_of((254 - exponent) << 23);
      auto codes =
          map([=](auto v) FUSEDSTEP_INLINE_LAMBDA { return code_of(v * inverse); }, singles);

      auto* const bytes = reinterpret_cast<std::uint8_t*>(wire) + row * row_bytes;
      if (rows.leader()) bytes[0] = static_cast<std::uint8_t>(exponent);
      if constexpr (bits == 4) {
        rows.store_nibbles(bytes + 1, 0, codes);
      } else {
        rows.store_codes(bytes + 1, 0, codes);
      }
      values.store_residual(row, x, values_of<typename Block::Real, false>(codes, exponent));
    });
  }

  template <class Rows>
  FUSEDSTEP_INLINE static typename Rows::Row decode(Rows rows, int /*count*/, const std::byte* wire,
                                                    int row) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(wire) + row * row_bytes;
    constexpr bool has_nan_code = bits == 8;
    return values_of<typename Rows::Real, has_nan_code>(
        bits == 4 ? rows.load_nibbles(bytes + 1, 0) : rows.load_codes(bytes + 1, 0), bytes[0]);
  }

 private:
  static constexpr int row_bytes = 1 + lanes * bits / 8;
  static constexpr int bias = (1 << (ExponentBits - 1)) - 1, max_exponent = bias + 1;
  static constexpr float max_value = bits == 8 ? 448 : 6;
  static constexpr float smallest_normal = 1.0F / (1 << (bias - 1));
  /// The number of an f32's fraction bits that the small float lacks.
  static constexpr int dropped = 23 - FractionBits;
  static constexpr std::uint32_t sign = 1U << (bits - 1);

  /// Returns the code that is nearest to `x`, with ties to even. It saturates at `max_value`.
  template <class Value>
  FUSEDSTEP_INLINE static auto code_of(Value x) {
    const Value magnitude = min(abs(x), splat<Value>(float{max_value}));
    // This is the power of two at or below the magnitude. Subnormals take the first normal one.
    const auto binade = bits_of(max(magnitude, splat<Value>(float{smallest_normal}))) & 0x7f800000U;
    // Floats near this number are spaced like that binade's codes, so adding it rounds to a code.
    const auto rounding_offset = binade + (dropped << 23);
    const auto steps = bits_of(magnitude + float_of(rounding_offset)) - rounding_offset;
    return (steps + ((binade - bits_of(float{smallest_normal})) >> dropped)) |
           (bits_of(x) >> (32 - bits) & sign);
  }

  /// Decodes a row whose scale has the biased `exponent`. With `MayBeNan`, the highest code is NaN.
  template <class Real, bool MayBeNan, class Codes>
  FUSEDSTEP_INLINE static auto values_of(const Codes& codes, std::uint32_t exponent) {
    const bool special = exponent == 0 || exponent == 255;  // 2^-127 is subnormal.
    const float scale = float_of(exponent << 23 | (special ? 1U << 22 : 0));
    return from_f32<Real>(map(
        [=](auto code) FUSEDSTEP_INLINE_LAMBDA {
          using Bits = decltype(code);
          const Bits magnitude = code & (sign - 1);
          const auto normal = float_of((magnitude << dropped) + ((127 - bias) << 23));
          // A subnormal code has no leading one. The second term takes that one away again, and is
          // the smaller only for such a code.
          const Bits number = bits_of(min(normal, normal + normal - smallest_normal));
          const Bits marked = magnitude == sign - 1 ? splat<Bits>(0x7fc00000U) : number;
          return float_of((MayBeNan ? marked : number) | (code ^ magnitude) << (32 - bits)) * scale;
        },
        codes));
  }
};

using Fp8Codec = MicroscaledCodec<4, 3>;
using Mxfp4Codec = MicroscaledCodec<2, 1>;

}  // namespace fusedstep::detail
