#pragma once

#include <cstddef>
#include <cstdint>

#include <fusedstep/kernels/codec/residual.hpp>
#include <fusedstep/kernels/codec/stages.hpp>
#include <fusedstep/kernels/core/random.hpp>
#include <fusedstep/kernels/launch/row_conversions.hpp>
#include <fusedstep/kernels/launch/rows.hpp>

namespace fusedstep::detail {

/// The base of all codecs, with the defaults of their traits, which `CodecInfo` explains. A codec
/// overrides those that differ, and adds these static members. exact.hpp is a short example.
///
///   name, block                     as in `CodecInfo`
///   wire_bytes<Real>(count)         the bytes of a block of `count` values, which must keep the
///                                   next block aligned
///   encode(values, wire)            writes one block, which is a `BlockToEncode`
///   decode(rows, count, wire, row)  returns a row of 32 values, with zeros past `count`
///
/// A codec without `has_block_length` must encode each row by itself, since it is given a whole
/// piece as one block.
struct BlockCodec {
  static constexpr bool lossy = true;
  static constexpr bool has_block_length = false, has_sign_mode = false, has_rounding = false;
  static constexpr bool has_short_range = false;
  static constexpr bool is_elementwise = false;
  /// The number of rows that are kept between two passes over a block. A longer block is read
  /// again.
  static constexpr int cached_rows = 8;
  /// The number of rows by which a CPU prefetches.
  static constexpr int prefetch_rows = 32;
  /// Whether the encoder is also compiled for full rows (see `with_rows`). `cached_rows` must then
  /// be a power of two, and hold exactly one default block if the codec calls `reread`.
  static constexpr bool has_full_form = false;
};

/// The number of rows that are loaded together, before the first of them is used.
template <class Codec, class Rows>
inline constexpr int batch_of = Codec::cached_rows < Rows::batch ? Codec::cached_rows : Rows::batch;

/// Returns whether an encoder has the settings that `BlockToEncode` assumes of full rows. They are
/// the defaults, with error feedback.
FUSEDSTEP_INLINE bool has_default_settings(const EncodeOptions& options, const void* residuals) {
  return options.rounding == Rounding::nearest && options.sign_mode == SignMode::means &&
         residuals != nullptr;
}

/// Gives a codec the values of one block, row by row, with zeros past `count`. It also does the
/// error feedback (Seide et al., "1-Bit Stochastic Gradient Descent and its Application to
/// Data-Parallel Distributed Training of Speech DNNs", 2014): it adds the last call's residual to
/// each value, and `store_residual` keeps what this call loses.
///
/// A codec that reads the block once calls `stream`. One that first needs a statistic of the block,
/// such as its largest value, calls `read` and then `reread`. A `Source` returns the batch of rows
/// that starts at a row, and can `prefetch` one.
template <class Codec, class WaveRows, class Source>
class BlockToEncode {
 public:
  using Rows = WaveRows;
  using Row = typename Rows::Row;
  using Real = typename Rows::Real;

  /// `residual` is null without error feedback. `key` and `offset`, which is the block's position
  /// in its whole tensor, decide the random bits.
  FUSEDSTEP_INLINE BlockToEncode(Rows wave_rows, int value_count,
                                 const EncodeOptions& encode_options, const Source& source,
                                 Real* residual, std::uint64_t key, std::int64_t offset)
      : rows(wave_rows),
        count(value_count),
        options_(encode_options),
        source_(source),
        residual_(residual),
        key_(key),
        offset_(offset) {}

  /// Calls `use(row, values)` for each row, and caches nothing.
  template <class Use>
  FUSEDSTEP_INLINE void stream(const Use& use) const {
    stream_rows(
        count, [&](int first) FUSEDSTEP_INLINE_LAMBDA { return fetch(first); },
        [&](int row, const Row& values) FUSEDSTEP_INLINE_LAMBDA {
          prefetch(row, false);
          use(row, values);
        });
  }

  /// Calls `use(row, values, summarise(row, values))` for each row. A CPU first summarises several
  /// rows, since it would otherwise wait for each reduction across the lanes.
  template <class Summarise, class Use>
  FUSEDSTEP_INLINE void stream(const Summarise& summarise, const Use& use) {
    if constexpr (!is_one_thread) {
      stream([&](int row, const Row& values)
                 FUSEDSTEP_INLINE_LAMBDA { use(row, values, summarise(row, values)); });
    } else {
      for (int base = 0; base < row_count(count); base += cached_rows) {
        decltype(summarise(0, Row{})) summaries[cached_rows];
        visit(base, true, [&](int row, const Row& values) FUSEDSTEP_INLINE_LAMBDA {
          prefetch(row, false);
          summaries[row - base] = summarise(row, values);
        });
        visit_cache(base, [&](int row, const Row& values)
                              FUSEDSTEP_INLINE_LAMBDA { use(row, values, summaries[row - base]); });
      }
    }
  }

  /// Calls `use(row, values)` for each row, and caches the rows for `reread`.
  template <class Use>
  FUSEDSTEP_INLINE void read(const Use& use) {
    pass(true, [&](int row, const Row& values) FUSEDSTEP_INLINE_LAMBDA {
      prefetch(row, false);
      use(row, values);
    });
  }

  /// Calls `use(row, values)` for each row again, from the cache if the block fits in it.
  template <class Use>
  FUSEDSTEP_INLINE void reread(const Use& use) {
    if constexpr (Rows::is_full) {
      static_assert(Codec::block == cached_rows * lanes);
      visit_cache(0, use);
    } else {
      pass(count > cached_rows * lanes, use);
    }
  }

  // With full rows, these settings are constants. See `has_default_settings`.
  FUSEDSTEP_INLINE bool has_residual() const { return Rows::is_full || residual_ != nullptr; }
  FUSEDSTEP_INLINE bool is_stochastic() const {
    return !Rows::is_full && options_.rounding == Rounding::stochastic;
  }
  FUSEDSTEP_INLINE SignMode sign_mode() const {
    return Rows::is_full ? SignMode::means : options_.sign_mode;
  }

  /// Stores `values - decoded` as a row's new residual. A lossy codec's last pass must call this
  /// for each row. `decoded` must be finite or NaN, and NaN wherever a value is not finite.
  FUSEDSTEP_INLINE void store_residual(int row, const Row& values, const Row& decoded) const {
    if (!has_residual()) return;
    prefetch(row, true);
    const auto error = [](auto x, auto y)
                           FUSEDSTEP_INLINE_LAMBDA { return flush_subnormal_and_nan(x - y); };
    rows.store(residual_, row, count, map(error, values, decoded));
  }

  /// Returns 16 random bits for each value of a row, for stochastic rounding.
  FUSEDSTEP_INLINE auto dither(int row) const { return Dither(key_, offset_ + row * lanes)(rows); }

  Rows rows;
  int count;

 private:
  static constexpr int cached_rows = Codec::cached_rows;
  static constexpr int batch = batch_of<Codec, Rows>;
  static constexpr bool is_one_thread = std::is_base_of_v<OneThreadRows, Rows>;

  /// Prefetches on behalf of a row. Ordinarily, the first pass prefetches values and the last pass
  /// residuals. But a core has only a few cache misses in flight, so it loses bandwidth in a pass
  /// that has nothing to fetch, such as the first over a sum. With full rows, each pass therefore
  /// prefetches both arrays, for its half of the cached rows.
  FUSEDSTEP_INLINE void prefetch(int row, bool is_last_pass) const {
    if constexpr (Rows::is_full) {
      if (row % 2 != 0) return;
      const int in_cache = row & (cached_rows - 1);
      row += (is_last_pass ? cached_rows / 2 : 0) - in_cache / 2;
    }
    if (Rows::is_full || !is_last_pass) source_.prefetch(row + Codec::prefetch_rows);
    if (Rows::is_full || is_last_pass) rows.prefetch(residual_, row + Codec::prefetch_rows);
  }

  /// Returns the batch that starts at row `first`, with the residual added.
  FUSEDSTEP_INLINE auto fetch(int first) const {
    const bool adds_residual = Codec::lossy && has_residual();
    const auto residual_row = [&](int row) FUSEDSTEP_INLINE_LAMBDA {
      return rows.load(residual_, row, count);
    };

    // Both branches give the same values. The first inlines the source twice. That is faster on a
    // GPU, where the residuals then load together with the values, and in an element-wise
    // codec. Elsewhere the second is as fast, and compiles sooner.
    if constexpr (!is_one_thread || Codec::is_elementwise) {
      if (!adds_residual) return source_(first);
      auto errors = make_batch<batch>(first, residual_row);
      return source_(first) + errors;
    } else {
      auto values = source_(first);
      if (!adds_residual) return values;
      return values + make_batch<batch>(first, residual_row);
    }
  }

  /// Calls `use` for each row, `cached_rows` at a time.
  template <class Use>
  FUSEDSTEP_INLINE void pass(bool fetches, const Use& use) {
    for (int base = 0; base < row_count(count); base += cached_rows) visit(base, fetches, use);
  }

  /// Calls `use` for up to `cached_rows` rows from `base` on. The rows come from the source if
  /// `fetches` is true, and otherwise from the cache. On a GPU the loops are unrolled, so the cache
  /// is registers.
  template <class Use>
  FUSEDSTEP_INLINE void visit(int base, bool fetches, const Use& use) {
    const int visited = rows.to_visit(cached_rows, count - base * lanes);
    FUSEDSTEP_UNROLL_ON_DEVICE
    for (int first = 0; first < visited; first += batch) {
      auto values = fetches ? fetch(base + first)
                            : make_batch<batch>(first, [&](int row) FUSEDSTEP_INLINE_LAMBDA {
                                return cache_[row];
                              });
      FUSEDSTEP_UNROLL_ON_DEVICE
      for (int i = 0; i < batch; ++i) {
        if (fetches) cache_[first + i] = values.part[i];
        if (is_one_thread || base + first + i < row_count(count))
          use(base + first + i, values.part[i]);
      }
    }
  }

  /// Calls `use` for each row in a CPU's cache. Unrolled, the loop would run out of registers.
  template <class Use>
  FUSEDSTEP_INLINE void visit_cache(int base, const Use& use) const {
    const int visited = rows.to_visit(cached_rows, count - base * lanes);
#if defined(FUSEDSTEP_SIMD_BACKEND)
#pragma GCC unroll 1
#endif
    for (int i = 0; i < visited; ++i) use(base + i, cache_[i]);
  }

  const EncodeOptions& options_;
  const Source& source_;
  Real* residual_;
  std::uint64_t key_;
  std::int64_t offset_;
  Row cache_[cached_rows];
};

}  // namespace fusedstep::detail
