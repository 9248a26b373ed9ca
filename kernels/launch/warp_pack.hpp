#pragma once

#include <cstdint>

#include <fusedstep/kernels/launch/pack.hpp>

namespace fusedstep::detail {

/// The pack of one thread of a warp: four neighbouring values of a span. They move in one memory
/// access if their address is aligned. Values past `count` are loaded as zeros, and never stored.
struct WarpPack {
  static constexpr int length = 4;
  template <class Word>
  using Values = RowOf<Widened<Word>, length>;

  int first, count;

  template <class Word>
  FUSEDSTEP_INLINE Values<Word> load(const Word* span) const {
    Words<Word> words;
    if (is_whole(span)) {
      words = *reinterpret_cast<const Words<Word>*>(span + first);
    } else {
      for (int i = 0; i < length; ++i) words.word[i] = first + i < count ? span[first + i] : Word{};
    }
    Values<Word> values;
    for (int i = 0; i < length; ++i) values.part[i] = widened(words.word[i]);
    return values;
  }

  template <class Word>
  FUSEDSTEP_INLINE void store(Word* span, const Values<Word>& values) const {
    Words<Word> words;
    for (int i = 0; i < length; ++i) words.word[i] = narrowed<Word>(values.part[i]);
    if (is_whole(span)) {
      *reinterpret_cast<Words<Word>*>(span + first) = words;
    } else {
      for (int i = 0; i < length; ++i) {
        if (first + i < count) span[first + i] = words.word[i];
      }
    }
  }

  template <class Word>
  FUSEDSTEP_INLINE void store_non_temporal(Word* span, const Values<Word>& values) const {
    store(span, values);
  }

  template <class SpanArray>
  FUSEDSTEP_INLINE static SpanArray get(const SpanArray& held) {
    return held;
  }

  template <class SpanArray>
  FUSEDSTEP_INLINE void set(SpanArray& held, const SpanArray& values) const {
    for (int i = 0; i < length; ++i) {
      if (first + i < count) held.part[i] = values.part[i];
    }
  }

  FUSEDSTEP_INLINE Values<std::uint32_t> sequence(std::uint32_t start, std::uint32_t stride) const {
    Values<std::uint32_t> values;
    for (int i = 0; i < length; ++i) values.part[i] = start + (first + i) * stride;
    return values;
  }

  FUSEDSTEP_INLINE static void prefetch(const void* /*span*/, std::int64_t /*bytes*/) {}

 private:
  template <class Word>
  struct alignas(sizeof(Word) < 4 ? length * sizeof(Word) : 16) Words {
    Word word[length];
  };

  template <class Word>
  FUSEDSTEP_INLINE bool is_whole(const Word* span) const {
    return first + length <= count &&
           reinterpret_cast<std::uintptr_t>(span) % alignof(Words<Word>) == 0;
  }
};

}  // namespace fusedstep::detail
