#pragma once

#include <fusedstep/kernels/codec/block.hpp>

namespace fusedstep::detail {

/// Small floats times a power of two for each row, as in OCP's microscaling formats. A row on the
/// wire: the scale's exponent plus 127 in a byte, 255 standing for NaN, and then its codes.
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
      auto singles = map([](auto v) FUSEDSTEP_INLINE_LAMBDA { return to_single(v); }, x);
      const int top =
          rows.fold(map([](auto v) FUSEDSTEP_INLINE_LAMBDA { return size_key(v); }, singles),
                    Max{}) >>
          23;
      const std::uint32_t exponent = top == 255 ? 255 : max(top - top_exponent, 0);
      const float inverse = top == 255 ? 0 : float_of((254 - exponent) << 23);
      auto codes =
          map([=](auto v) FUSEDSTEP_INLINE_LAMBDA { return code_of(v * inverse); }, singles);

      auto* const bytes = reinterpret_cast<std::uint8_t*>(wire) + row * row_bytes;
      if (rows.leader()) bytes[0] = static_cast<std::uint8_t>(exponent);
      if constexpr (bits == 4) {
        rows.store_nibbles(bytes + 1, 0, codes);
      } else {
        rows.store_codes(bytes + 1, 0, codes);
      }
      values.keep_error(row, x, values_of<typename Block::Real, false>(codes, exponent));
    });
  }

  template <class Rows>
  FUSEDSTEP_INLINE static typename Rows::Row decode(Rows rows, int /*count*/, const std::byte* wire,
                                                    int row) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(wire) + row * row_bytes;
    return values_of < typename Rows::Real,
           bits == 8 > (bits == 4 ? rows.load_nibbles(bytes + 1, 0) : rows.load_codes(bytes + 1, 0),
                        bytes[0]);
  }

 private:
  static constexpr int row_bytes = 1 + lanes * bits / 8;
  static constexpr int bias = (1 << (ExponentBits - 1)) - 1, top_exponent = bias + 1;
  static constexpr float most = bits == 8 ? 448 : 6;
  static constexpr float smallest_normal = 1.0F / (1 << (bias - 1));
  static constexpr int dropped = 23 - FractionBits;
  static constexpr std::uint32_t sign = 1U << (bits - 1);

  /// To the nearest, and to the even one of two.
  template <class Value>
  FUSEDSTEP_INLINE static auto code_of(Value x) {
    const Value size = min(abs(x), splat<Value>(float{most}));
    const auto binade = bits_of(max(size, splat<Value>(float{smallest_normal}))) & 0x7f800000U;
    // Next to this, floats are spaced as the codes of that binade are, so adding it rounds to one.
    const auto rounder = binade + (dropped << 23);
    const auto steps = bits_of(size + float_of(rounder)) - rounder;
    return (steps + ((binade - bits_of(float{smallest_normal})) >> dropped)) |
           (bits_of(x) >> (32 - bits) & sign);
  }

  template <class Real, bool MayBeNan, class Codes>
  FUSEDSTEP_INLINE static auto values_of(const Codes& codes, std::uint32_t exponent) {
    const bool special = exponent == 0 || exponent == 255;  // 2^-127 is subnormal.
    const float scale = float_of(exponent << 23 | (special ? 1U << 22 : 0));
    return from_singles<Real>(map(
        [=](auto code) FUSEDSTEP_INLINE_LAMBDA {
          using Bits = decltype(code);
          const Bits size = code & (sign - 1);
          const auto normal = float_of((size << dropped) + ((127 - bias) << 23));
          // A subnormal code has no leading one, and only then is the second of these the smaller.
          const Bits number = bits_of(min(normal, normal + normal - smallest_normal));
          const Bits marked = size == sign - 1 ? splat<Bits>(0x7fc00000U) : number;
          return float_of((MayBeNan ? marked : number) | (code ^ size) << (32 - bits)) * scale;
        },
        codes));
  }
};

using Fp8Codec = MicroscaledCodec<4, 3>;
using Mxfp4Codec = MicroscaledCodec<2, 1>;

}  // namespace fusedstep::detail
