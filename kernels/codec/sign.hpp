#pragma once

#include <fusedstep/kernels/codec/block.hpp>

namespace fusedstep::detail {

/// Quantizes each value to one bit, as in 1-bit SGD (Seide et al., 2014). The values of a block
/// that reach a threshold decode to a high level, and the others to a low one. With
/// `SignMode::means`, {1, 3, -2, -6} decodes to {2, 2, -4, -4}.
///
/// A block on the wire is the high and the low level, and then a 32-bit word for each row, whose
/// bit j is set if value j of the row is high.
struct SignCodec : BlockCodec {
  static constexpr const char* name = "sign";
  static constexpr int block = 1024;
  static constexpr bool has_block_length = true, has_sign_mode = true;
  static constexpr int cached_rows = block / lanes;
  static constexpr bool has_full_form = true;

  template <class Real>
  static int wire_bytes(int count) {
    constexpr int real = sizeof(Real);
    return static_cast<int>((2 + ceil_div(std::int64_t{4} * row_count(count), real)) * real);
  }

  template <class Block>
  FUSEDSTEP_INLINE static void encode(Block& values, std::byte* wire) {
    using Real = typename Block::Real;
    using Row = typename Block::Row;
    const auto rows = values.rows;
    const int count = values.count;
    auto* const levels = reinterpret_cast<Real*>(wire);
    Real threshold = 0;
    const auto is_high = [&](auto x) FUSEDSTEP_INLINE_LAMBDA { return x >= threshold; };
    const auto put_bits = [&](int row, const Row& x) FUSEDSTEP_INLINE_LAMBDA {
      const std::uint32_t in_use = Block::Rows::is_full ? ~0U : lanes_in_use(row, count);
      const std::uint32_t bits = rows.ballot(x, is_high) & in_use;
      if (rows.leader()) reinterpret_cast<std::uint32_t*>(levels + 2)[row] = bits;
      return bits;
    };

    // Each side adds zero for a value of the other, and the low side gets the NaNs.
    const auto add_high = [](auto sum, auto x)
                              FUSEDSTEP_INLINE_LAMBDA { return sum + max(x, decltype(x){}); };
    const auto add_low = [](auto sum, auto x)
                             FUSEDSTEP_INLINE_LAMBDA { return sum + min(decltype(x){}, x); };
    Row high_sums{};
    Row low_sums{};
    int high_count = 0;
    // The first pass splits the values at 0, writes those bits, and sums each side.
    values.read([&](int row, const Row& x) FUSEDSTEP_INLINE_LAMBDA {
      high_count += count_bits(put_bits(row, x));
      high_sums = map(add_high, high_sums, x);
      low_sums = map(add_low, low_sums, x);
    });
    Real high = rows.fold(high_sums, Plus{});
    Real low = rows.fold(low_sums, Plus{});

    if (values.sign_mode() == SignMode::means) {
      high = mean(high, high_count);
      low = mean(low, count - high_count);
    } else {
      // The threshold moves to the block's mean, so a second pass writes the bits again.
      threshold = mean(high + low, count);
      const auto distance = [&](auto x) FUSEDSTEP_INLINE_LAMBDA { return abs(x - threshold); };
      Row distances{};
      values.reread([&](int row, const Row& x) FUSEDSTEP_INLINE_LAMBDA {
        put_bits(row, x);
        distances = distances + rows.trim(map(distance, x), row, count);
      });
      const Real deviation = mean(rows.fold(distances, Plus{}), count);
      high = threshold + deviation;
      low = threshold - deviation;
    }
    if (rows.leader()) {
      levels[0] = high;
      levels[1] = low;
    }

    // The last pass stores the residuals.
    if (!values.has_residual()) return;
    high = nan_if_infinite(high);
    low = nan_if_infinite(low);
    const auto level = [&](auto x) FUSEDSTEP_INLINE_LAMBDA {
      return is_high(x) ? splat<decltype(x)>(high) : splat<decltype(x)>(low);
    };
    values.reread([&](int row, const Row& x)
                      FUSEDSTEP_INLINE_LAMBDA { values.store_residual(row, x, map(level, x)); });
  }

  template <class Rows>
  FUSEDSTEP_INLINE static typename Rows::Row decode(Rows rows, int count, const std::byte* wire,
                                                    int row) {
    const auto* levels = reinterpret_cast<const typename Rows::Real*>(wire);
    const std::uint32_t bits = reinterpret_cast<const std::uint32_t*>(levels + 2)[row];
    return rows.trim(rows.pick(bits, levels[0], levels[1]), row, count);
  }

 private:
  template <class Real>
  FUSEDSTEP_INLINE static Real mean(Real sum, int count) {
    return count > 0 ? sum / static_cast<Real>(count) : Real{0};
  }
};

}  // namespace fusedstep::detail
