#pragma once

#include <fusedstep/kernels/codec/block.hpp>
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
    const auto code_of = [](auto value) FUSEDSTEP_INLINE_LAMBDA {
      const auto x = to_f32(value);
      constexpr float overflows_from = is_bf16 ? 0x1.ffp127F : 65520.0F;
      return abs(x) < overflows_from ? Half::narrow_number(x) & 0xffff0000U
                                     : splat<decltype(bits_of(x))>(0x7fff0000U);
    };
    values.stream([&](int row, const auto& x) FUSEDSTEP_INLINE_LAMBDA {
      auto codes = map(code_of, x);
      values.rows.store_codes(reinterpret_cast<std::uint16_t*>(wire), row, codes);
      values.store_residual(row, x, values_of<typename Block::Real>(codes));
    });
  }

  template <class Rows>
  FUSEDSTEP_INLINE static typename Rows::Row decode(Rows rows, int /*count*/, const std::byte* wire,
                                                    int row) {
    return values_of<typename Rows::Real>(
        rows.load_codes(reinterpret_cast<const std::uint16_t*>(wire), row));
  }

 private:
  template <class Real, class Codes>
  FUSEDSTEP_INLINE static auto values_of(const Codes& codes) {
    return from_f32<Real>(
        map([](auto code) FUSEDSTEP_INLINE_LAMBDA { return Half::widen(code); }, codes));
  }
};

using Bf16Codec = HalfCodec<Bf16>;
using F16Codec = HalfCodec<F16>;

}  // namespace fusedstep::detail
