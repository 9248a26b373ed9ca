#pragma once

#include <fusedstep/kernels/codec/block.hpp>
#include <fusedstep/kernels/core/half.hpp>

namespace fusedstep::detail {

/// Each value rounded to 16 bits. A finite one saturates, and any other becomes NaN.
template <class Half>
struct HalfCodec : BlockCodec {
  static constexpr bool is_bf16 = std::is_same_v<Half, Bf16>;
  static constexpr const char* name = is_bf16 ? "bf16" : "f16";
  static constexpr int block = 1024;
  static constexpr bool has_short_range = !is_bf16;

  template <class Real>
  static int wire_bytes(int count) {
    return row_count(count) * lanes * 2;
  }

  template <class Block>
  FUSEDSTEP_INLINE static void encode(const Block& values, std::byte* wire) {
    const auto code_of = [](auto value) FUSEDSTEP_INLINE_LAMBDA {
      const auto x = to_single(value);
      using Single = std::remove_const_t<decltype(x)>;
      constexpr float most = is_bf16 ? 0x1.fep127F : 65504.0F;
      const auto code =
          Half::narrow_number(larger(smaller(x, splat<Single>(most)), splat<Single>(-most)));
      return magnitude(x) <= FLT_MAX ? code & 0xffff0000U
                                     : splat<decltype(bits_of(x))>(0x7fff0000U);
    };
    values.stream([&](int row, const auto& x) FUSEDSTEP_INLINE_LAMBDA {
      auto codes = map(code_of, x);
      values.rows.store_codes(reinterpret_cast<std::uint16_t*>(wire), row, codes);
      values.keep_error(row, x, values_of<typename Block::Real>(codes));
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
    return from_singles<Real>(
        map([](auto code) FUSEDSTEP_INLINE_LAMBDA { return Half::widen(code); }, codes));
  }
};

using Bf16Codec = HalfCodec<Bf16>;
using F16Codec = HalfCodec<F16>;

}  // namespace fusedstep::detail
