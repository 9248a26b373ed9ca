#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include <fusedstep/kernels/launch/pack.hpp>

namespace fusedstep::detail {

/// Prefetches the cache line `bytes` past `array`. The address is computed as an integer, since it
/// may lie past the array's end.
FUSEDSTEP_INLINE void prefetch_line(const void* array, std::int64_t bytes) {
  const auto address = reinterpret_cast<std::uintptr_t>(array) + bytes;
  __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(*-no-int-to-ptr)
}

template <class Value>
FUSEDSTEP_INLINE Value load_unaligned(const void* from) {
  Value value;
  __builtin_memcpy(&value, from, sizeof(Value));
  return value;
}

template <class Value>
FUSEDSTEP_INLINE void store_unaligned(void* to, Value value) {
  __builtin_memcpy(to, &value, sizeof(Value));
}

#if defined(FUSEDSTEP_X86)
template <class Value>
FUSEDSTEP_INLINE void store_non_temporal_vector(void* to, Value value) {
#if FUSEDSTEP_VECTOR_BYTES == 64
  if constexpr (sizeof(Value) == 64)
    _mm512_stream_si512(static_cast<__m512i*>(to), reinterpret_cast<__m512i>(value));
#endif
#if FUSEDSTEP_VECTOR_BYTES >= 32
  if constexpr (sizeof(Value) == 32)
    _mm256_stream_si256(static_cast<__m256i*>(to), reinterpret_cast<__m256i>(value));
#endif
  if constexpr (sizeof(Value) == 16)
    _mm_stream_si128(static_cast<__m128i*>(to), reinterpret_cast<__m128i>(value));
}
#endif

/// A pack of 32 values in vector registers.
struct SimdPack {
  static constexpr int length = 32;
  static constexpr int width = FUSEDSTEP_VECTOR_BYTES / sizeof(float);

  template <class Word>
  using Vector =
      std::conditional_t<std::is_integral_v<Word>, BitsVector,
                         std::conditional_t<sizeof(Word) == 4, FloatVector, DoubleVector>>;
  template <class Word>
  using Values = RowOf<Vector<Word>, length * sizeof(Widened<Word>) / FUSEDSTEP_VECTOR_BYTES>;
  using Bits = Values<std::uint32_t>;

  std::int64_t first;

  template <class Word>
  FUSEDSTEP_INLINE Values<Word> load(const Word* span) const {
    constexpr int parts = Values<Word>::parts;
    Values<Word> values;
    for (int p = 0; p < parts; ++p) {
      const Word* from = span + first + p * (length / parts);
      if constexpr (sizeof(Word) < 4) {
        values.part[p] = widen(from);
      } else {
        values.part[p] = load_unaligned<Vector<Word>>(from);
      }
    }
    return values;
  }

  template <class Word>
  FUSEDSTEP_INLINE void store(Word* span, const Values<Word>& values) const {
    constexpr int parts = Values<Word>::parts;
    if constexpr (sizeof(Word) < 4) {
      store_narrowed(span + first, values,
                     [](void* to, auto x) FUSEDSTEP_INLINE_LAMBDA { store_unaligned(to, x); });
    } else {
      for (int p = 0; p < parts; ++p)
        store_unaligned(span + first + p * (length / parts), values.part[p]);
    }
  }

  template <class Word>
  FUSEDSTEP_INLINE void store_non_temporal(Word* span, const Values<Word>& values) const {
#if defined(FUSEDSTEP_X86)
    // A non-temporal store pays only if it fills whole cache lines.
    if (reinterpret_cast<std::uintptr_t>(span) % 64 == 0) {
      const auto put = [](void* to, auto x)
                           FUSEDSTEP_INLINE_LAMBDA { store_non_temporal_vector(to, x); };
      if constexpr (sizeof(Word) < 4) return store_narrowed(span + first, values, put);
      constexpr int parts = Values<Word>::parts;
      for (int p = 0; p < parts; ++p) put(span + first + p * (length / parts), values.part[p]);
      return;
    }
#endif
    prefetch(span, default_prefetch_bytes);
    store(span, values);
  }

  template <class SpanArray>
  FUSEDSTEP_INLINE auto get(const SpanArray& held) const {
    return load(held.part);
  }

  template <class SpanArray, class Row>
  FUSEDSTEP_INLINE void set(SpanArray& held, const Row& values) const {
    store(held.part, values);
  }

  FUSEDSTEP_INLINE Bits sequence(std::uint32_t start, std::uint32_t stride) const {
    Bits values;
    values.part[0] = (start + static_cast<std::uint32_t>(first) * stride) +
                     count_from(0, std::make_index_sequence<width>()) * stride;
    for (int p = 1; p < Bits::parts; ++p) values.part[p] = values.part[p - 1] + width * stride;
    return values;
  }

  template <class Word>
  FUSEDSTEP_INLINE void prefetch(const Word* span, std::int64_t bytes) const {
    for (unsigned line = 0; line < length * sizeof(Word); line += 64)
      prefetch_line(span, first * std::int64_t{sizeof(Word)} + bytes + line);
  }

  template <std::size_t... Lane>
  FUSEDSTEP_INLINE static BitsVector count_from(int start, std::index_sequence<Lane...> /*all*/) {
    return BitsVector{static_cast<std::uint32_t>(start + Lane)...};
  }

  using HalfVector = std::uint16_t __attribute__((vector_size(FUSEDSTEP_VECTOR_BYTES / 2)));
  using ByteVector = std::uint8_t __attribute__((vector_size(FUSEDSTEP_VECTOR_BYTES / 4)));
  template <class Word>
  using Narrow = std::conditional_t<sizeof(Word) == 1, ByteVector, HalfVector>;

  // GCC 12 splits or scalarises the generic conversions, so x86 and NEON use intrinsics.
  FUSEDSTEP_INLINE static BitsVector widen(const std::uint16_t* from) {
#if FUSEDSTEP_VECTOR_BYTES == 64
    return as_bits(_mm512_maskz_cvtepu16_epi32(0xffff, load_unaligned<__m256i>(from))) << 16;
#elif FUSEDSTEP_VECTOR_BYTES == 32
    const BitsVector picks =
        count_from(0, std::make_index_sequence<width>()) * 0x02020000U + 0x01008080U;
    return as_bits(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load_unaligned<__m128i>(from)),
                                       reinterpret_cast<__m256i>(picks)));
#elif defined(FUSEDSTEP_X86)
    return as_bits(_mm_unpacklo_epi16(_mm_setzero_si128(), _mm_loadu_si64(from)));
#elif defined(FUSEDSTEP_NEON)
    return vshll_n_u16(load_unaligned<uint16x4_t>(from), 16);
#else
    return __builtin_convertvector(load_unaligned<HalfVector>(from), BitsVector) << 16;
#endif
  }

  template <class Byte>
  FUSEDSTEP_INLINE static BitsVector widen(const Byte* from) {
    constexpr bool is_signed = std::is_signed_v<Byte>;
#if FUSEDSTEP_VECTOR_BYTES == 64
    const auto bytes = load_unaligned<__m128i>(from);
    return as_bits(is_signed ? _mm512_maskz_cvtepi8_epi32(0xffff, bytes)
                             : _mm512_maskz_cvtepu8_epi32(0xffff, bytes));
#elif FUSEDSTEP_VECTOR_BYTES == 32
    const __m128i bytes = _mm_loadu_si64(from);
    return as_bits(is_signed ? _mm256_cvtepi8_epi32(bytes) : _mm256_cvtepu8_epi32(bytes));
#elif defined(FUSEDSTEP_NEON)
    const uint32x2_t bytes = vdup_n_u32(load_unaligned<std::uint32_t>(from));
    return is_signed ? as_bits(vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_u32(bytes)))))
                     : as_bits(vmovl_u16(vget_low_u16(vmovl_u8(vreinterpret_u8_u32(bytes)))));
#else
#if defined(FUSEDSTEP_X86)
    const __m128i zero = _mm_setzero_si128();
    const __m128i bytes = _mm_cvtsi32_si128(load_unaligned<int>(from));
    const BitsVector top = as_bits(_mm_unpacklo_epi16(zero, _mm_unpacklo_epi8(zero, bytes)));
#else
    const BitsVector top = __builtin_convertvector(load_unaligned<ByteVector>(from), BitsVector)
                           << 24;
#endif
    return is_signed ? shift_right_signed(top, 24) : top >> 24;
#endif
  }

 private:
  /// Narrows 32 widened values to `Word`s, and stores them with `put(address, vector)`. If `Word`
  /// is a byte, every value must fit in it.
  template <class Word, class Put>
  FUSEDSTEP_INLINE static void store_narrowed(Word* to, const Bits& values, Put put) {
#if FUSEDSTEP_VECTOR_BYTES == 64
    const auto low = reinterpret_cast<__m512i>(values.part[0]);
    const auto high = reinterpret_cast<__m512i>(values.part[1]);
    if constexpr (sizeof(Word) == 2) {
      const BitsVector odd_words =
          count_from(0, std::make_index_sequence<width>()) * 0x00040004U + 0x00030001U;
      put(to, _mm512_permutex2var_epi16(low, reinterpret_cast<__m512i>(odd_words), high));
    } else {
      // Each 128-bit quarter is packed separately, and then begins with four bytes of `low` and
      // four of `high`.
      const __m512i words = _mm512_packs_epi32(low, high);
      const BitsVector bytes = as_bits(std::is_signed_v<Word> ? _mm512_packs_epi16(words, words)
                                                              : _mm512_packus_epi16(words, words));
      put(to, __builtin_shufflevector(bytes, bytes, 0, 4, 8, 12, 1, 5, 9, 13));
    }
#elif defined(FUSEDSTEP_X86)
    using Register = long long __attribute__((vector_size(FUSEDSTEP_VECTOR_BYTES)));
    const auto part = [&](int p) FUSEDSTEP_INLINE_LAMBDA {
      return reinterpret_cast<Register>(sizeof(Word) == 2 ? shift_right_signed(values.part[p], 16)
                                                          : values.part[p]);
    };
    for (int p = 0; p < Bits::parts; p += 4, to += 4 * width) {
      const Register low = FUSEDSTEP_X86(packs_epi32)(part(p), part(p + 1));
      const Register high = FUSEDSTEP_X86(packs_epi32)(part(p + 2), part(p + 3));
      if constexpr (sizeof(Word) == 2) {
        put(to, in_order<2>(low));
        put(to + 2 * width, in_order<2>(high));
      } else {
        put(to, in_order<4>(std::is_signed_v<Word> ? FUSEDSTEP_X86(packs_epi16)(low, high)
                                                   : FUSEDSTEP_X86(packus_epi16)(low, high)));
      }
    }
#elif defined(FUSEDSTEP_NEON)
    // `vuzp1q` takes the even elements of two vectors, and `vuzp2q` the odd ones.
    const auto halves = [&](int p) FUSEDSTEP_INLINE_LAMBDA {
      const uint16x8_t a = vreinterpretq_u16_u32(values.part[p]);
      const uint16x8_t b = vreinterpretq_u16_u32(values.part[p + 1]);
      return vreinterpretq_u8_u16(sizeof(Word) == 2 ? vuzp2q_u16(a, b) : vuzp1q_u16(a, b));
    };
    for (int p = 0; p < Bits::parts; p += 4 / sizeof(Word))
      put(to + p * width, sizeof(Word) == 2 ? halves(p) : vuzp1q_u8(halves(p), halves(p + 2)));
#else
    for (int p = 0; p < Bits::parts; ++p) {
      const BitsVector low = sizeof(Word) == 2 ? values.part[p] >> 16 : values.part[p];
      put(to + p * width, __builtin_convertvector(low, Narrow<Word>));
    }
#endif
  }

  /// Restores the order of the values after `Packed` registers were packed into one. AVX2 mixes it
  /// up, since it packs each 128-bit half separately.
  template <int Packed, class Register>
  FUSEDSTEP_INLINE static Register in_order(Register x) {
#if FUSEDSTEP_VECTOR_BYTES == 32
    if constexpr (Packed == 2) return _mm256_permute4x64_epi64(x, 0xd8);
    return _mm256_permutevar8x32_epi32(x, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
#else
    return x;
#endif
  }

  template <class Register>
  FUSEDSTEP_INLINE static BitsVector as_bits(Register x) {
    return reinterpret_cast<BitsVector>(x);
  }
};

}  // namespace fusedstep::detail
