#pragma once

#include <cstddef>
#include <cstdint>

#include <fusedstep/kernels/launch/wave.hpp>

namespace fusedstep::detail {

/// One bit a value: it decodes to the mean of the block's values >= 0, or of those < 0.
///
/// On the wire: the two means as fp32, in that order, then a 32-bit word for each row, whose bit j
/// is set if value j of the row is >= 0.
struct SignCodec {
  static constexpr const char* name = "sign";
  static constexpr int block = max_block;
  static constexpr bool lossy = true;
  static constexpr int header_bytes = 2 * sizeof(float);

  static int wire_bytes(int count) {
    return header_bytes + static_cast<int>(ceil_div(count, lanes) * sizeof(std::uint32_t));
  }

  /// The source must give zeros past `count`, which leave both sums as they are.
  template <class Wave, class Source>
  FUSEDSTEP_INLINE static void encode(Wave wave, int count, const Source& source, float* residual,
                                      std::byte* wire) {
    using Row = typename Wave::Row;
    Row held[block / lanes];
    FUSEDSTEP_UNROLL_ON_DEVICE
    for (int first = 0; first < wave.rows(count); first += Wave::batch) {
      // NOLINTBEGIN(misc-const-correctness): see Batch
      Batch<Wave> errors = load_batch(wave, residual, first, count);
      Batch<Wave> rows = source(first);
      // NOLINTEND(misc-const-correctness)
      FUSEDSTEP_UNROLL_ON_DEVICE
      for (int i = 0; i < Wave::batch; ++i) held[first + i] = rows.part[i] + errors.part[i];
    }

    const auto is_high = [](auto x) FUSEDSTEP_INLINE_LAMBDA { return x >= 0.0F; };
    const auto add_high = [=](auto sum, auto x)
                              FUSEDSTEP_INLINE_LAMBDA { return sum + (is_high(x) ? x : 0.0F); };
    const auto add_low = [=](auto sum, auto x)
                             FUSEDSTEP_INLINE_LAMBDA { return sum + (is_high(x) ? 0.0F : x); };
    // The next block is fetched during the two loops that compute, when memory would be idle.
    Row high_sums{};
    Row low_sums{};
    int high_count = 0;
    auto* words = reinterpret_cast<std::uint32_t*>(wire + header_bytes);
    FUSEDSTEP_UNROLL_ON_DEVICE
    for (int row = 0; row < wave.rows(count); ++row) {
      const std::uint32_t bits = wave.ballot(held[row], is_high) & lanes_in_use(row, count);
      if (wave.leader() && row * lanes < count) words[row] = bits;
      wave.prefetch(residual, row + block / lanes);
      high_count += count_bits(bits);
      high_sums = map(add_high, high_sums, held[row]);
      low_sums = map(add_low, low_sums, held[row]);
    }

    const float high = mean(wave.fold(high_sums), high_count);
    const float low = mean(wave.fold(low_sums), count - high_count);
    if (wave.leader()) {
      reinterpret_cast<float*>(wire)[0] = high;
      reinterpret_cast<float*>(wire)[1] = low;
    }

    const auto error = [=](auto x) FUSEDSTEP_INLINE_LAMBDA {
      return flush_subnormal(x - (is_high(x) ? high : low));
    };
    FUSEDSTEP_UNROLL_ON_DEVICE
    for (int row = 0; row < wave.rows(count); ++row) {
      source.prefetch(row + block / lanes);
      wave.store(residual, row, count, map(error, held[row]));
    }
  }

  /// Gives zeros past `count`.
  template <class Wave>
  FUSEDSTEP_INLINE static typename Wave::Row decode(Wave wave, int count, const std::byte* wire,
                                                    int row) {
    const auto* means = reinterpret_cast<const float*>(wire);
    const auto* words = reinterpret_cast<const std::uint32_t*>(wire + header_bytes);
    const std::uint32_t bits = row * lanes < count ? words[row] : 0;
    return wave.trim(wave.pick(bits, means[0], means[1]), row, count);
  }

 private:
  FUSEDSTEP_INLINE static float mean(float sum, int count) {
    return count > 0 ? sum / static_cast<float>(count) : 0.0F;
  }
};

}  // namespace fusedstep::detail
