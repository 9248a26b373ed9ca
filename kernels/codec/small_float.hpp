#pragma once

#include <cstdint>

#include <fusedstep/kernels/core/lanewise.hpp>

namespace fusedstep::detail {

/// A magnitude that was rounded to a small float, as its code and as an f32.
template <class Value>
struct Rounded {
  decltype(bits_of(Value{})) code;
  Value value;
};

/// A binary floating-point format with subnormals, and with fewer exponent bits than f32 has.
template <int ExponentBits, int FractionBits>
struct SmallFloat {
  static constexpr int bits = 1 + ExponentBits + FractionBits;
  static constexpr int bias = (1 << (ExponentBits - 1)) - 1;
  static constexpr float smallest_normal = 1.0F / (1 << (bias - 1));
  /// The number of an f32's fraction bits that the small float lacks.
  static constexpr int dropped = 23 - FractionBits;
  static constexpr std::uint32_t sign = 1U << (bits - 1);

  /// Rounds a magnitude within the format's range to the nearest, with ties to even.
  ///
  /// The floats near 2^`dropped` times the magnitude's binade are spaced like that binade's codes.
  /// So adding such an offset rounds the magnitude, subtracting it again gives the value, and the
  /// sum's low bits count the steps from zero. The code is that count, plus 2^`FractionBits` for
  /// each binade above the first.
  template <class Value>
  FUSEDSTEP_INLINE static Rounded<Value> round(Value magnitude) {
    // This is the power of two at or below the magnitude. Subnormals take the first normal one.
    const auto binade = bits_of(max(magnitude, splat<Value>(float{smallest_normal}))) & 0x7f800000U;
    // The offset's low bits subtract the first binade from the code. They are even, so they change
    // no tie.
    constexpr std::uint32_t first_binade = (128 - bias) << FractionBits;
    const Value offset = float_of(binade + ((dropped << 23) + (-first_binade & (sign - 1))));
    const Value sum = magnitude + offset;
    return {.code = (bits_of(sum) + (binade >> dropped)) & (sign - 1), .value = sum - offset};
  }
};

}  // namespace fusedstep::detail
