#pragma once

#include <cstdint>
#include <type_traits>

#include <fusedstep/kernels/launch/row.hpp>

// An element-wise kernel goes through its arrays one span at a time. A span is up to 128
// consecutive values. A pack is the part of a span that one thread loads or stores at once: one
// value in a `SerialWave`, 32 values in a `SimdWave`, and four neighbouring values in each thread
// of a warp.
//
// `wave.each_pack(count, action)` calls `action(pack)` for each of the calling thread's packs of a
// span of `count` values. A pack holds only a position, so it serves arrays of any type. This
// copies a span from `x` to `y`:
//
//   wave.each_pack(count, [&](auto pack) { pack.store(y, pack.load(x)); });
//
// Every pack offers these functions, in which `span` is the address of the span's first value:
//
//   `load(span)`                         returns the pack's values, after applying `widened`.
//   `store(span, values)`                is the inverse of `load`.
//   `store_non_temporal(span, values)`   bypasses the caches, so the line is not read first.
//   `get(held)`, `set(held, values)`     load from and store to a `SpanArray`.
//   `sequence(start, stride)`            gives value i of the span `start + stride * i`, mod 2^32.
//   `prefetch(span, bytes)`              prefetches the memory that lies `bytes` further on.
//
// A `Wave::SpanArray<T>` is a local array with one `T` for each value of a span. It carries values
// from one `each_pack` to the next. `wave.combine(held, view, operation)` applies `view` to each of
// them and reduces the results in a fixed tree: value j with j + 64, then with j + 32, and so on.
namespace fusedstep::detail {

inline constexpr std::int64_t default_prefetch_bytes = 384;

inline constexpr int span_length = 128;

/// The type that a stored word has after a load. Integers of 8 and 16 bits become 32 bits wide.
template <class Word>
using Widened = std::conditional_t<std::is_integral_v<Word>, std::uint32_t, Word>;

/// Widens a loaded word. A byte keeps its value. A 16-bit word holds a bf16 or fp16 value, and
/// moves to the upper half, where half.hpp expects it.
template <class Word>
FUSEDSTEP_INLINE Widened<Word> widened(Word word) {
  if constexpr (sizeof(Word) == 2) return std::uint32_t{word} << 16;
  return static_cast<Widened<Word>>(word);
}

template <class Word>
FUSEDSTEP_INLINE Word narrowed(Widened<Word> value) {
  if constexpr (sizeof(Word) == 2) value >>= 16;
  return static_cast<Word>(value);
}

/// Calls `action(first, count)` for each span of `count` values.
template <class Action>
FUSEDSTEP_INLINE void each_span(int count, const Action& action) {
  for (int first = 0; first < count; first += span_length)
    action(first, min(count - first, span_length));
}

/// Returns the number of values in the chunk that starts at `offset` of an array of `size` values.
FUSEDSTEP_INLINE int flat_count(std::int64_t size, std::int64_t offset, std::int64_t chunk_size) {
  return static_cast<int>(min(size - offset, chunk_size));
}

/// A pack of one value.
struct ScalarPack {
  std::int64_t index;

  template <class Word>
  FUSEDSTEP_INLINE RowOf<Widened<Word>, 1> load(const Word* span) const {
    return {{widened(span[index])}};
  }

  template <class Word>
  FUSEDSTEP_INLINE void store(Word* span, const RowOf<Widened<Word>, 1>& values) const {
    span[index] = narrowed<Word>(values.part[0]);
  }

  template <class Word, class Values>
  FUSEDSTEP_INLINE void store_non_temporal(Word* span, const Values& values) const {
    store(span, values);
  }

  template <class SpanArray>
  FUSEDSTEP_INLINE auto get(const SpanArray& held) const {
    return load(held.part);
  }

  template <class SpanArray, class Values>
  FUSEDSTEP_INLINE void set(SpanArray& held, const Values& values) const {
    store(held.part, values);
  }

  FUSEDSTEP_INLINE RowOf<std::uint32_t, 1> sequence(std::uint32_t start,
                                                    std::uint32_t stride) const {
    return {{start + static_cast<std::uint32_t>(index) * stride}};
  }

  FUSEDSTEP_INLINE static void prefetch(const void* /*span*/, std::int64_t /*bytes*/) {}
};

/// Returns a pack of the same values, which may hold them in another order to save shuffles. It
/// serves only arrays of 16-bit words, and has `load`, `store`, `sequence` and `prefetch`.
template <class Pack>
FUSEDSTEP_INLINE Pack in_any_order(Pack pack) {
  return pack;
}

struct Identity {
  template <class Value>
  FUSEDSTEP_INLINE Value operator()(Value x) const {
    return x;
  }
};

/// The `SpanArray` of a wave that is one thread.
template <class Number>
struct alignas(64) OneThreadSpanArray {
  static constexpr int parts = span_length;

  Number part[parts];
};

/// Reduces one thread's values by combining their first half with their second, until one is left.
template <class Value, int Parts, class Operation>
FUSEDSTEP_INLINE Value combine_halves(const RowOf<Value, Parts>& values, Operation operation) {
  if constexpr (Parts == 1) {
    return values.part[0];
  } else {
    RowOf<Value, Parts / 2> half;
    for (int j = 0; j < Parts / 2; ++j) {
      half.part[j] = operation(values.part[j], values.part[j + Parts / 2]);
    }
    return combine_halves(half, operation);
  }
}

}  // namespace fusedstep::detail
