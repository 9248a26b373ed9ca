#pragma once

#include <cstdint>
#include <type_traits>

#include <fusedstep/kernels/launch/row.hpp>

// A wave streams through arrays of any type a span at a time. `each_pack(count, action)` gives each
// thread its packs of the span's first `count` values: one value, 32 in vector registers, or on a
// GPU four neighbours. With `span` the address of a span's first value, a pack has:
//
//   load(span), store(span, values)   8- and 16-bit words are widened to 32 bits, as `widened` says
//   store_far(span, values)           the same past the caches, which saves reading the line first
//   get(held), set(held, values)      the same for a `Wave::Held`
//   sequence(start, stride)           start + stride * i for value i of the span, modulo 2^32
//   prefetch(span, bytes)             asks for what lies so far ahead
//
// A `Wave::Held<T>` is a `T` for each value of a span, kept by the wave from one loop to the next.
// `wave.combine(held, view, operation)` folds the `view` of each value: that of j with that of j +
// 64, then with j + 32, and so on.
namespace fusedstep::detail {

inline constexpr std::int64_t usual_prefetch_bytes = 384;

inline constexpr int span_length = 128;

/// What a stored word is loaded as.
template <class Word>
using Widened = std::conditional_t<std::is_integral_v<Word>, std::uint32_t, Word>;

/// A byte keeps its value. 16 bits, which are a float's code, go in the upper half.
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

/// The values in the chunk of a flat array that starts at `offset`.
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

  template <class Held>
  FUSEDSTEP_INLINE auto get(const Held& held) const {
    return load(held.part);
  }

  template <class Held, class Values>
  FUSEDSTEP_INLINE void set(Held& held, const Values& values) const {
    store(held.part, values);
  }

  FUSEDSTEP_INLINE RowOf<std::uint32_t, 1> sequence(std::uint32_t start,
                                                    std::uint32_t stride) const {
    return {{start + static_cast<std::uint32_t>(index) * stride}};
  }

  FUSEDSTEP_INLINE static void prefetch(const void* /*span*/, std::int64_t /*bytes*/) {}
};

struct Identity {
  template <class Value>
  FUSEDSTEP_INLINE Value operator()(Value x) const {
    return x;
  }
};

/// `Held` for a wave that is one thread.
template <class Number>
struct alignas(64) HeldSpan {
  static constexpr int parts = span_length;

  Number part[parts];
};

/// `combine` for values that one thread holds.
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
