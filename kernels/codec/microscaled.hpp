#pragma once

#include <fusedstep/kernels/codec/block.hpp>
#include <fusedstep/kernels/codec/small_float.hpp>

namespace fusedstep::detail {

/// The formats MXFP8 (e4m3) and MXFP4 (e2m1) of the OCP Microscaling Formats specification. Each
/// row of 32 values has a power of two as its scale, and each value is a small float times that
/// scale.
///
/// A row on the wire is one byte with the scale's exponent plus 127, where 255 stands for NaN, and
/// then its codes.
template <int ExponentBits, int FractionBits>
struct MicroscaledCodec : BlockCodec {
  using Format = SmallFloat<ExponentBits, FractionBits>;
  static constexpr int bits = Format::bits;
  static constexpr const char* name = bits == 8 ? "fp8" : "mxfp4";
  static constexpr int block = lanes;
  static constexpr bool has_full_form = true;

  template <class Real>
  static int wire_bytes(int count) {
    return row_count(count) * row_bytes;
  }

  template <class Block>
  FUSEDSTEP_INLINE static void encode(Block& values, std::byte* wire) {
    const auto rows = values.rows;
    auto* const bytes = reinterpret_cast<std::uint8_t*>(wire);
    const auto find_scale = [&](int row, const auto& x) FUSEDSTEP_INLINE_LAMBDA {
      const Scale scale = scale_for(rows.fold(
          map([](auto v) FUSEDSTEP_INLINE_LAMBDA { return magnitude_key(v); }, to_f32(x)), Max{}));
      if (rows.leader())
        bytes[row * row_bytes] = static_cast<std::uint8_t>(bits_of(scale.factor) >> 23);
      return scale;
    };
    values.stream(find_scale, [&](int row, const auto& x, Scale scale) FUSEDSTEP_INLINE_LAMBDA {
      auto quantized =
          map([=](auto v) FUSEDSTEP_INLINE_LAMBDA { return quantize(v, scale); }, to_f32(x));
      auto codes = map([](const auto& q) FUSEDSTEP_INLINE_LAMBDA { return q.code; }, quantized);
      auto decoded = map([](const auto& q) FUSEDSTEP_INLINE_LAMBDA { return q.value; }, quantized);
      if constexpr (bits == 4) {
        rows.store_nibbles(bytes + row * row_bytes + 1, 0, codes);
      } else {
        rows.store_codes(bytes + row * row_bytes + 1, 0, codes);
      }
      values.store_residual(row, x, from_f32<typename Block::Real>(decoded));
    });
  }

  template <class Rows>
  FUSEDSTEP_INLINE static typename Rows::Row decode(Rows rows, int /*count*/, const std::byte* wire,
                                                    int row) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(wire) + row * row_bytes;
    const float scale = scale_of(bytes[0]);
    return from_f32<typename Rows::Real>(
        map([=](auto code) FUSEDSTEP_INLINE_LAMBDA { return value_of_code(code) * scale; },
            bits == 4 ? rows.load_nibbles(bytes + 1, 0) : rows.load_codes(bytes + 1, 0)));
  }

 private:
  static constexpr int row_bytes = 1 + lanes * bits / 8;
  static constexpr int max_exponent = Format::bias + 1;
  static constexpr float max_value = bits == 8 ? 448 : 6;

  struct Scale {
    float factor, inverse;
  };

  /// Returns the scale that has the biased `exponent`.
  FUSEDSTEP_INLINE static float scale_of(std::uint32_t exponent) {
    const bool special = exponent == 0 || exponent == 255;  // 2^-127 is subnormal.
    return float_of(exponent << 23 | (special ? 1U << 22 : 0));
  }

  /// Returns the scale that takes the exponent of a row's largest `magnitude_key` to the small
  /// float's largest. The exponents of f32 and of the scale are biased by 127.
  FUSEDSTEP_INLINE static Scale scale_for(std::int32_t largest) {
    const int exponent = (largest >> 23) - max_exponent;
    if (exponent > 0 && exponent < 255 - max_exponent) [[likely]]
      return {.factor = float_of(exponent << 23), .inverse = float_of((254 - exponent) << 23)};
    return exponent > 0 ? Scale{.factor = scale_of(255), .inverse = 0}
                        : Scale{.factor = scale_of(0), .inverse = 0x1p127F};
  }

  /// Returns the code that is nearest to `x` at a scale, and what that code decodes to. It
  /// saturates at `max_value`.
  template <class Value>
  FUSEDSTEP_INLINE static Rounded<Value> quantize(Value x, Scale scale) {
    const auto sign = bits_of(x) ^ bits_of(abs(x));
    auto rounded = Format::round(min(abs(x) * scale.inverse, splat<Value>(float{max_value})));
    return {.code = rounded.code | sign >> (32 - bits),
            .value = float_of(bits_of(rounded.value) | sign) * scale.factor};
  }

  /// Decodes a code at the scale 1. In fp8, the highest magnitude stands for NaN.
  template <class Bits>
  FUSEDSTEP_INLINE static auto value_of_code(Bits code) {
    const Bits magnitude = code & (Format::sign - 1);
    const auto normal = float_of((magnitude << Format::dropped) + ((127 - Format::bias) << 23));
    // A subnormal code has no leading one. The second term takes that one away again, and is the
    // smaller only for such a code.
    Bits number = bits_of(min(normal, normal + normal - Format::smallest_normal));
    if constexpr (bits == 8)
      number = magnitude == Format::sign - 1 ? splat<Bits>(0x7fc00000U) : number;
    return float_of(number | (code ^ magnitude) << (32 - bits));
  }
};

using Fp8Codec = MicroscaledCodec<4, 3>;
using Mxfp4Codec = MicroscaledCodec<2, 1>;

}  // namespace fusedstep::detail
