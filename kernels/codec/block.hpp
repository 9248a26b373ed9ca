#pragma once

#include <cstddef>
#include <cstdint>

#include <fusedstep/kernels/codec/residual.hpp>
#include <fusedstep/kernels/codec/stages.hpp>
#include <fusedstep/kernels/core/random.hpp>
#include <fusedstep/kernels/launch/rows.hpp>

namespace fusedstep::detail {

/// A codec derives from this, changes what differs, and adds:
///
///   name, block                      as in `CodecInfo`
///   wire_bytes<Real>(count)          a multiple of the alignment that its wire needs
///   encode(block, wire)              takes a `BlockToEncode`
///   decode(rows, count, wire, row)   one of the block's rows, with zeros past `count`
///
/// One without `has_block_length` must treat each row by itself: it is handed many blocks as one.
struct BlockCodec {
  static constexpr bool lossy = true;
  static constexpr bool has_block_length = false, has_sign_mode = false, has_rounding = false;
  static constexpr bool has_short_range = false;
  static constexpr bool is_elementwise = false;
  /// Rows that are kept from one pass over a block to the next. A longer block is read again.
  static constexpr int held_rows = 8;
  /// How many rows ahead a CPU fetches.
  static constexpr int ahead = 8;
};

template <class Codec, class Rows>
inline constexpr int batch_of = Codec::held_rows < Rows::batch ? Codec::held_rows : Rows::batch;

/// The small floats are rounded from fp32, in which a double beyond its range is infinite.
template <class Value>
FUSEDSTEP_INLINE Value to_single(Value x) {
  return x;
}
FUSEDSTEP_INLINE float to_single(double x) { return static_cast<float>(x); }

template <class Real, class Singles>
FUSEDSTEP_INLINE auto from_singles(const Singles& values) {
  if constexpr (std::is_same_v<Real, float>) {
    return values;
  } else {
    return map([](float x) FUSEDSTEP_INLINE_LAMBDA { return static_cast<double>(x); }, values);
  }
}

/// The values of one block, each with its residual added, and zeros past `count`. A `Source` gives
/// the batch that starts at a row, and can `prefetch` one.
template <class Codec, class WaveRows, class Source>
class BlockToEncode {
 public:
  using Rows = WaveRows;
  using Row = typename Rows::Row;
  using Real = typename Rows::Real;

  /// `residual` may be null. `key` and `offset`, the block's place in its tensor, fix the dither.
  FUSEDSTEP_INLINE BlockToEncode(Rows wave_rows, int value_count, const EncodeRules& encode_rules,
                                 const Source& source, Real* residual, std::uint64_t key,
                                 std::int64_t offset)
      : rows(wave_rows),
        count(value_count),
        rules(encode_rules),
        source_(source),
        residual_(residual),
        key_(key),
        offset_(offset) {}

  /// The only pass: calls `use(row, values)` for each row.
  template <class Use>
  FUSEDSTEP_INLINE void stream(const Use& use) const {
    stream_rows(
        count, [&](int first) FUSEDSTEP_INLINE_LAMBDA { return fetch(first); },
        [&](int row, const Row& values) FUSEDSTEP_INLINE_LAMBDA {
          source_.prefetch(row + Codec::ahead);
          use(row, values);
        });
  }

  /// The first of several passes.
  template <class Use>
  FUSEDSTEP_INLINE void read(const Use& use) {
    pass(true, [&](int row, const Row& values) FUSEDSTEP_INLINE_LAMBDA {
      source_.prefetch(row + Codec::ahead);
      use(row, values);
    });
  }

  /// A later pass.
  template <class Use>
  FUSEDSTEP_INLINE void reread(const Use& use) {
    pass(count > held * lanes, use);
  }

  FUSEDSTEP_INLINE bool keeps_errors() const { return residual_ != nullptr; }

  /// The last pass must call this for each row. `decoded` must be finite or NaN, and NaN wherever
  /// a value is not finite.
  FUSEDSTEP_INLINE void keep_error(int row, const Row& values, const Row& decoded) const {
    if (residual_ == nullptr) return;
    rows.prefetch(residual_, row + Codec::ahead);
    const auto error = [](auto x, auto y)
                           FUSEDSTEP_INLINE_LAMBDA { return flush_subnormal_and_nan(x - y); };
    rows.store(residual_, row, count, map(error, values, decoded));
  }

  /// 16 random bits for each value of a row.
  FUSEDSTEP_INLINE auto dither(int row) const { return Dither(key_, offset_ + row * lanes)(rows); }

  Rows rows;
  int count;
  const EncodeRules& rules;

 private:
  static constexpr int held = Codec::held_rows;
  static constexpr int batch = batch_of<Codec, Rows>;

  FUSEDSTEP_INLINE auto fetch(int first) const {
    const bool adds_errors = Codec::lossy && residual_ != nullptr;
    const auto error_row = [&](int row)
                               FUSEDSTEP_INLINE_LAMBDA { return rows.load(residual_, row, count); };
    // Two copies of the source's code are faster on a warp, whose errors arrive meanwhile, and in a
    // codec of one pass. In the others, one copy is as fast, and saves build time.
    if constexpr (batch > 1 || !Codec::has_block_length) {
      if (!adds_errors) return source_(first);
      auto errors = make_batch<batch>(first, error_row);
      return source_(first) + errors;
    } else {
      auto values = source_(first);
      if (!adds_errors) return values;
      return values + make_batch<batch>(first, error_row);
    }
  }

  template <class Use>
  FUSEDSTEP_INLINE void pass(bool fetches, const Use& use) {
    const int end = row_count(count);
    for (int base = 0; base < end; base += held) {
      const int visited = rows.to_visit(held, count - base * lanes);
      FUSEDSTEP_UNROLL_ON_DEVICE
      for (int first = 0; first < visited; first += batch) {
        auto values = fetches ? fetch(base + first)
                              : make_batch<batch>(first, [&](int row) FUSEDSTEP_INLINE_LAMBDA {
                                  return held_[row];
                                });
        FUSEDSTEP_UNROLL_ON_DEVICE
        for (int i = 0; i < batch; ++i) {
          if (fetches) held_[first + i] = values.part[i];
          if (batch == 1 || base + first + i < end) use(base + first + i, values.part[i]);
        }
      }
    }
  }

  const Source& source_;
  Real* residual_;
  std::uint64_t key_;
  std::int64_t offset_;
  Row held_[held];
};

}  // namespace fusedstep::detail
