#pragma once

#include <fusedstep/kernels/codec/block.hpp>

namespace fusedstep::detail {

/// Even steps of a block's scale. On the wire: the scale, then a signed code for each value of
/// each row.
template <int Bits>
struct IntegerCodec : BlockCodec {
  static constexpr const char* name = Bits == 4 ? "int4" : "int8";
  static constexpr int block = 128;
  static constexpr bool has_block_length = true, has_rounding = true;
  static constexpr int held_rows = block / lanes;

  template <class Real>
  static int wire_bytes(int count) {
    return int{sizeof(Real)} + row_count(count) * (lanes * Bits / 8);
  }

  template <class Block>
  FUSEDSTEP_INLINE static void encode(Block& values, std::byte* wire) {
    using Real = typename Block::Real;
    using Row = typename Block::Row;
    const auto rows = values.rows;

    typename Block::Rows::Sizes sizes{};
    values.read([&](int /*row*/, const Row& x) FUSEDSTEP_INLINE_LAMBDA {
      sizes = map([](auto size, auto y) FUSEDSTEP_INLINE_LAMBDA { return max(size, size_key(y)); },
                  sizes, x);
    });
    const auto top = __builtin_bit_cast(Real, rows.fold(sizes, Max{}));
    // Adding top * 0 makes the scale of a block NaN if a value is not finite.
    const Real scale = top < least_top<Real>() ? 0 : top * (1 / steps<Real>()) + top * 0;
    const Real inverse = top < least_top<Real>() ? 0 : steps<Real>() / top;
    if (rows.leader()) *reinterpret_cast<Real*>(wire) = scale;

    const auto dithered = [](auto y, auto bits) FUSEDSTEP_INLINE_LAMBDA {
      using Value = decltype(y);
      const Value moved =
          y + (static_cast<Value>(to_float(bits)) * Real{0x1p-16} - Real{0.5 - 0x1p-17});
      return max(min(moved, splat<Value>(steps<Real>())), splat<Value>(-steps<Real>()));
    };
    auto* const bytes = reinterpret_cast<std::int8_t*>(wire + sizeof(Real));
    values.reread([&](int row, const Row& x) FUSEDSTEP_INLINE_LAMBDA {
      Row y = map([=](auto v) FUSEDSTEP_INLINE_LAMBDA { return v * inverse; }, x);
      if (values.rules.rounding == Rounding::stochastic) y = map(dithered, y, values.dither(row));
      y = map([](auto v) FUSEDSTEP_INLINE_LAMBDA { return v + rounder<Real>(); }, y);
      auto codes = map(
          [](auto v) FUSEDSTEP_INLINE_LAMBDA { return low_word(v) - low_word(rounder<Real>()); },
          y);
      if constexpr (Bits == 4) {
        rows.store_nibbles(bytes, row, codes);
      } else {
        rows.store_codes(bytes, row, codes);
      }
      values.keep_error(
          row, x,
          map([=](auto v) FUSEDSTEP_INLINE_LAMBDA { return (v - rounder<Real>()) * scale; }, y));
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
               from_singles<Real>(
                   map([](auto code) FUSEDSTEP_INLINE_LAMBDA { return to_float(code); }, codes)));
  }

 private:
  template <class Real>
  FUSEDSTEP_INLINE static Real steps() {
    return (1 << (Bits - 1)) - 1;
  }
  /// Below this, the scale would be subnormal or its inverse infinite.
  template <class Real>
  FUSEDSTEP_INLINE static Real least_top() {
    return static_cast<Real>(sizeof(Real) == 4 ? 0x1p-119 : 0x1p-1015);
  }
  /// Next to this, numbers are whole, so adding it rounds and leaves the code in the low bits.
  template <class Real>
  FUSEDSTEP_INLINE static Real rounder() {
    return static_cast<Real>(sizeof(Real) == 4 ? 0x1.8p23 : 0x1.8p52);
  }

  template <class Value>
  FUSEDSTEP_INLINE static auto low_word(Value x) {
    if constexpr (std::is_same_v<Value, double>) {
      return static_cast<std::uint32_t>(__builtin_bit_cast(std::uint64_t, x));
    } else {
      return bits_of(x);
    }
  }
};

using Int4Codec = IntegerCodec<4>;
using Int8Codec = IntegerCodec<8>;

}  // namespace fusedstep::detail
