#pragma once

#include <cstddef>
#include <cstdint>

#include <fusedstep/kernels/codec/residual.hpp>
#include <fusedstep/kernels/codec/stages.hpp>
#include <fusedstep/kernels/core/random.hpp>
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
  static constexpr int prefetch_rows = 8;
};

/// The number of rows that are loaded together, before the first of them is used.
template <class Codec, class Rows>
inline constexpr int batch_of = Codec::cached_rows < Rows::batch ? Codec::cached_rows : Rows::batch;

/// Rounds to f32, from which all small floats are rounded. A double beyond its range becomes
/// infinite.
template <class Value>
FUSEDSTEP_INLINE Value to_f32(Value x) {
  return x;
}
FUSEDSTEP_INLINE float to_f32(double x) { return static_cast<float>(x); }

/// Widens a row of f32 values to `Real`.
template <class Real, class Singles>
FUSEDSTEP_INLINE auto from_f32(const Singles& values) {
  if constexpr (std::is_same_v<Real, float>) {
    return values;
  } else {
    return map([](float x) FUSEDSTEP_INLINE_LAMBDA { return static_cast<double>(x); }, values);
  }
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
        options(encode_options),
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
          source_.prefetch(row + Codec::prefetch_rows);
          use(row, values);
        });
  }

  /// Calls `use(row, values)` for each row, and caches the rows for `reread`.
  template <class Use>
  FUSEDSTEP_INLINE void read(const Use& use) {
    pass(true, [&](int row, const Row& values) FUSEDSTEP_INLINE_LAMBDA {
      source_.prefetch(row + Codec::prefetch_rows);
      use(row, values);
    });
  }

  /// Calls `use(row, values)` for each row again, from the cache if the block fits in it.
  template <class Use>
  FUSEDSTEP_INLINE void reread(const Use& use) {
    pass(count > cached_rows * lanes, use);
  }

  FUSEDSTEP_INLINE bool has_residual() const { return residual_ != nullptr; }

  /// Stores `values - decoded` as a row's new residual. A lossy codec's last pass must call this
  /// for each row. `decoded` must be finite or NaN, and NaN wherever a value is not finite.
  FUSEDSTEP_INLINE void store_residual(int row, const Row& values, const Row& decoded) const {
    if (residual_ == nullptr) return;
    rows.prefetch(residual_, row + Codec::prefetch_rows);
    const auto error = [](auto x, auto y)
                           FUSEDSTEP_INLINE_LAMBDA { return flush_subnormal_and_nan(x - y); };
    rows.store(residual_, row, count, map(error, values, decoded));
  }

  /// Returns 16 random bits for each value of a row, for stochastic rounding.
  FUSEDSTEP_INLINE auto dither(int row) const { return Dither(key_, offset_ + row * lanes)(rows); }

  Rows rows;
  int count;
  const EncodeOptions& options;

 private:
  static constexpr int cached_rows = Codec::cached_rows;
  static constexpr int batch = batch_of<Codec, Rows>;

  /// Returns the batch that starts at row `first`, with the residual added.
  FUSEDSTEP_INLINE auto fetch(int first) const {
    const bool adds_residual = Codec::lossy && residual_ != nullptr;
    const auto residual_row = [&](int row) FUSEDSTEP_INLINE_LAMBDA {
      return rows.load(residual_, row, count);
    };

    // Both branches give the same values. The first inlines the source twice. That is faster on a
    // GPU, where the residuals then load together with the values, and in a codec that reads its
    // block once. Elsewhere the second is as fast, and compiles sooner.
    if constexpr (batch > 1 || !Codec::has_block_length) {
      if (!adds_residual) return source_(first);
      auto errors = make_batch<batch>(first, residual_row);
      return source_(first) + errors;
    } else {
      auto values = source_(first);
      if (!adds_residual) return values;
      return values + make_batch<batch>(first, residual_row);
    }
  }

  /// Calls `use` for each row, `cached_rows` at a time. The rows come from the source if `fetches`
  /// is true, and otherwise from the cache. On a GPU the inner loops are unrolled, so the cache is
  /// registers.
  template <class Use>
  FUSEDSTEP_INLINE void pass(bool fetches, const Use& use) {
    const int end = row_count(count);
    for (int base = 0; base < end; base += cached_rows) {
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
          if (batch == 1 || base + first + i < end) use(base + first + i, values.part[i]);
        }
      }
    }
  }

  const Source& source_;
  Real* residual_;
  std::uint64_t key_;
  std::int64_t offset_;
  Row cache_[cached_rows];
};

}  // namespace fusedstep::detail
