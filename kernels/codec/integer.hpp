#pragma once

#include <fusedstep/kernels/codec/block.hpp>

namespace fusedstep::detail {

/// Symmetric absmax quantization to signed integers of 4 or 8 bits. A block's scale is its largest
/// magnitude over 7 or 127, and a value decodes to code * scale. For example, `int4` sends {14,
/// -3.1, 5} as the scale 2 and the codes {7, -2, 2}. With stochastic rounding it is unbiased, like
/// QSGD (Alistarh et al., 2017).
///
/// A block on the wire is its scale, and then the codes of each row.
template <int Bits>
struct IntegerCodec : BlockCodec {
  static constexpr const char* name = Bits == 4 ? "int4" : "int8";
  static constexpr int block = 128;
  static constexpr bool has_block_length = true, has_rounding = true;
  static constexpr int cached_rows = block / lanes;
  static constexpr bool has_full_form = true;

  template <class Real>
  static int wire_bytes(int count) {
    return int{sizeof(Real)} + row_count(count) * (lanes * Bits / 8);
  }

  template <class Block>
  FUSEDSTEP_INLINE static void encode(Block& values, std::byte* wire) {
    using Real = typename Block::Real;
    using Row = typename Block::Row;
    const auto rows = values.rows;

    // The first pass finds the largest magnitude.
    typename Block::Rows::Magnitudes magnitudes{};
    values.read([&](int /*row*/, const Row& x) FUSEDSTEP_INLINE_LAMBDA {
      magnitudes =
          map([](auto size, auto y) FUSEDSTEP_INLINE_LAMBDA { return max(size, magnitude_key(y)); },
              magnitudes, x);
    });
    const auto max_abs = __builtin_bit_cast(Real, rows.fold(magnitudes, Max{}));
    // Adding max_abs * 0 makes the scale NaN if a value is not finite.
    const Real scale =
        max_abs < flush_threshold<Real>() ? 0 : max_abs * (1 / max_code<Real>()) + max_abs * 0;
    const Real inverse = max_abs < flush_threshold<Real>() ? 0 : max_code<Real>() / max_abs;
    if (rows.leader()) *reinterpret_cast<Real*>(wire) = scale;

    // Uniform noise from -0.5 to 0.5 turns rounding to the nearest into stochastic rounding. Its 16
    // bits are exact in f32.
    const auto noise_of = [](auto bits) FUSEDSTEP_INLINE_LAMBDA {
      return to_float(bits) * 0x1p-16F - (0.5F - 0x1p-17F);
    };
    const auto dithered = [](auto y, auto noise) FUSEDSTEP_INLINE_LAMBDA {
      using Value = decltype(y);
      const Value moved = y + noise;
      return max(min(moved, splat<Value>(max_code<Real>())), splat<Value>(-max_code<Real>()));
    };
    auto* const bytes = reinterpret_cast<std::int8_t*>(wire + sizeof(Real));
    // The second pass scales, rounds and stores each row.
    values.reread([&](int row, const Row& x) FUSEDSTEP_INLINE_LAMBDA {
      Row y = map([=](auto v) FUSEDSTEP_INLINE_LAMBDA { return v * inverse; }, x);
      if (values.is_stochastic())
        y = map(dithered, y, from_f32<Real>(map(noise_of, values.dither(row))));
      y = map([](auto v) FUSEDSTEP_INLINE_LAMBDA { return v + rounding_offset<Real>(); }, y);
      const std::uint32_t zero = low_word(rounding_offset<Real>());
      auto codes =
          map([=](auto word) FUSEDSTEP_INLINE_LAMBDA { return word - zero; }, low_words(y));
      if constexpr (Bits == 4) {
        rows.store_nibbles(bytes, row, codes);
      } else {
        rows.store_codes(bytes, row, codes);
      }
      values.store_residual(
          row, x,
          map([=](auto v) FUSEDSTEP_INLINE_LAMBDA { return (v - rounding_offset<Real>()) * scale; },
              y));
    });
  }

  template <class Rows>
  FUSEDSTEP_INLINE static typename Rows::Row decode(Rows rows, int /*count*/, const std::byte* wire,
                                                    int row) {
    using Real = typename Rows::Real;
    const Real scale = *reinterpret_cast<const Real*>(wire);
    const auto* bytes = reinterpret_cast<const std::int8_t*>(wire + sizeof(Real));
    auto codes = Bits == 4 ? rows.load_nibbles(bytes, row) : rows.load_codes(bytes, row);
    return map([=](auto whole) FUSEDSTEP_INLINE_LAMBDA { return whole * scale; },
               from_f32<Real>(
                   map([](auto code) FUSEDSTEP_INLINE_LAMBDA { return to_float(code); }, codes)));
  }

 private:
  template <class Real>
  FUSEDSTEP_INLINE static Real max_code() {
    return (1 << (Bits - 1)) - 1;
  }

  /// A block whose largest magnitude is below this is sent as zeros, since its scale would be
  /// subnormal or the inverse infinite.
  template <class Real>
  FUSEDSTEP_INLINE static Real flush_threshold() {
    return static_cast<Real>(sizeof(Real) == 4 ? 0x1p-119 : 0x1p-1015);
  }

  /// Floats near this number are integers, so adding it rounds a value to the nearest, and leaves
  /// that integer in the low bits of the sum.
  template <class Real>
  FUSEDSTEP_INLINE static Real rounding_offset() {
    return static_cast<Real>(sizeof(Real) == 4 ? 0x1.8p23 : 0x1.8p52);
  }
};

using Int4Codec = IntegerCodec<4>;
using Int8Codec = IntegerCodec<8>;

}  // namespace fusedstep::detail
