#pragma once

#include <cstdint>
#include <utility>

#include <fusedstep/kernels/launch/rows.hpp>
#include <fusedstep/kernels/launch/simd_wave.hpp>

namespace fusedstep::detail {

/// The rows of a `SimdWave`, which are in vector registers. A row is one `SimdPack`. With `Full`,
/// every row is known to be complete.
template <class Tag, class Number, bool Full = false>
struct SimdRows : OneThreadRows {
  using Real = Number;
  using Row = SimdPack::Values<Real>;
  using Codes = SimdPack::Bits;
  using Magnitudes = RowOf<decltype(magnitude_key(SimdPack::Vector<Real>{})), Row::parts>;

  static constexpr bool is_full = Full;
  /// A longer row has so much arithmetic that the tests around it do not count.
  static constexpr bool has_full_form = sizeof(Real) == 4 && Row::parts <= 4;
  using FullForm = SimdRows<Tag, Real, true>;
  /// A batch of full rows takes eight registers.
  static constexpr int batch = Full ? 8 / Row::parts : 1;

  FUSEDSTEP_INLINE static int to_visit(int most, int count) {
    return Full ? most : OneThreadRows::to_visit(most, count);
  }

  FUSEDSTEP_INLINE static void prefetch(const Real* array, int row) {
    // This keeps GCC from moving the prefetch out of a branch. A non-temporal store to a line that
    // was prefetched takes three times as long.
    asm volatile("");
    pack(row).prefetch(array, 0);
  }

  FUSEDSTEP_INLINE static Row load(const Real* array, int row, int count) {
    if (is_whole(row, count)) [[likely]]
      return pack(row).load(array);
    Real padded[lanes];
    for (int j = 0; j < lanes; ++j) {
      padded[j] = row * lanes + j < count ? array[row * lanes + j] : Real{0};
      keep_as_loop();
    }
    return pack(0).load(padded);
  }

  FUSEDSTEP_INLINE static void store(Real* array, int row, int count, const Row& values,
                                     bool non_temporal = false) {
    if (is_whole(row, count)) [[likely]]
      return non_temporal ? store_non_temporal(array, row, values) : pack(row).store(array, values);
    Real padded[lanes];
    pack(0).store(padded, values);
    for (int j = 0; row * lanes + j < count; ++j) {
      array[row * lanes + j] = padded[j];
      keep_as_loop();
    }
  }

  FUSEDSTEP_INLINE static Row trim(const Row& values, int row, int count) {
    if (is_whole(row, count)) [[likely]]
      return values;
    Row trimmed;
    for (int p = 0; p < parts; ++p)
      trimmed.part[p] = select_by_bits(lanes_in_use(row, count), p, values.part[p], Vector{});
    return trimmed;
  }

  template <class Test>
  FUSEDSTEP_INLINE static std::uint32_t ballot(const Row& values, Test test) {
    std::uint32_t bits = 0;
    for (int p = 0; p < parts; ++p) bits |= to_bits(test(values.part[p])) << (p * width);
    return bits;
  }

  FUSEDSTEP_INLINE static Row pick(std::uint32_t bits, Real one, Real zero) {
    Row values;
    for (int p = 0; p < parts; ++p)
      values.part[p] = select_by_bits(bits, p, splat<Vector>(one), splat<Vector>(zero));
    return values;
  }

  template <class Values, class Operation>
  FUSEDSTEP_INLINE static auto fold(const Values& values, Operation operation) {
    return combine_vectors(values, operation);
  }

  template <class Word>
  FUSEDSTEP_INLINE static Codes load_codes(const Word* words, int row) {
    return pack(row).load(words);
  }

  template <class Word>
  FUSEDSTEP_INLINE static void store_codes(Word* words, int row, const Codes& codes) {
    pack(row).store(words, codes);
  }

  template <class Byte>
  FUSEDSTEP_INLINE static Codes load_nibbles(const Byte* bytes, int row) {
    Codes codes;
    for (int p = 0; p < half; ++p) {
      const BitsVector both = SimdPack::widen(bytes + pack(row).first / 2 + p * SimdPack::width);
      codes.part[p] = nibble<Byte>(both, false);
      codes.part[p + half] = nibble<Byte>(both, true);
    }
    return codes;
  }

  template <class Byte>
  FUSEDSTEP_INLINE static void store_nibbles(Byte* bytes, int row, const Codes& codes) {
    Codes twice;
    for (int p = 0; p < half; ++p)
      twice.part[p + half] = twice.part[p] = two_nibbles(codes.part[p], codes.part[p + half]);
    std::uint8_t packed[lanes];
    pack(0).store(packed, twice);
    __builtin_memcpy(bytes + pack(row).first / 2, packed, lanes / 2);
  }

  FUSEDSTEP_INLINE static Codes sequence(std::uint32_t start, std::uint32_t stride) {
    return pack(0).sequence(start, stride);
  }

 private:
  using Vector = SimdPack::Vector<Real>;
  static constexpr int parts = Row::parts, width = lanes / parts;
  /// The number of vectors that hold half of a row's codes.
  static constexpr int half = Codes::parts / 2;
  /// The number of 32-bit words in a value.
  static constexpr int value_words = sizeof(Real) / 4;

  FUSEDSTEP_INLINE static SimdPack pack(int row) { return {std::int64_t{row} * lanes}; }
  FUSEDSTEP_INLINE static bool is_whole(int row, int count) { return Full || row < count >> 5; }
  /// Keeps the compiler from unrolling the loop over an incomplete row, or turning it into
  /// `memcpy`. Either would take registers away from the common path for complete rows.
  FUSEDSTEP_INLINE static void keep_as_loop() { asm volatile(""); }

  FUSEDSTEP_INLINE static FloatVector as_words(Vector x) {
    return reinterpret_cast<FloatVector>(x);
  }

  /// Stores a row as `value_words` packs of words.
  FUSEDSTEP_INLINE static void store_non_temporal(Real* array, int row, const Row& values) {
    for (int i = 0; i < value_words; ++i) {
      Codes words;
      for (int p = 0; p < Codes::parts; ++p)
        words.part[p] = bits_of(as_words(values.part[i * Codes::parts + p]));
      pack(row * value_words + i)
          .store_non_temporal(reinterpret_cast<std::uint32_t*>(array), words);
    }
  }

  /// Returns vector `part` of the row whose lane j is from `one` if bit j is set, and otherwise
  /// from `zero`.
  FUSEDSTEP_INLINE static Vector select_by_bits(std::uint32_t bits, int part, Vector one,
                                                Vector zero) {
#if FUSEDSTEP_VECTOR_BYTES == 64
    if constexpr (value_words == 1) {
      return _mm512_mask_blend_ps(static_cast<__mmask16>(bits >> (part * width)), zero, one);
    } else {
      return _mm512_mask_blend_pd(static_cast<__mmask8>(bits >> (part * width)), zero, one);
    }
#elif FUSEDSTEP_VECTOR_BYTES == 32
    // Both words of a double test the same bit, which a shift moves into their signs.
    const BitsVector lane = sequence(0, 1).part[0] / value_words + part * width;
    const MaskVector is_set = reinterpret_cast<MaskVector>(bits << (31 - lane)) < 0;
    return reinterpret_cast<Vector>(is_set ? as_words(one) : as_words(zero));
#else
    const BitsVector lane_bit = value_words == 1 ? BitsVector{1, 2, 4, 8} : BitsVector{1, 1, 2, 2};
    const MaskVector is_clear = (lane_bit << (part * width) & bits) == 0;
    return reinterpret_cast<Vector>(is_clear ? as_words(zero) : as_words(one));
#endif
  }

  /// Returns a word whose bit j is set if lane j of the result of a comparison is.
  FUSEDSTEP_INLINE static std::uint32_t to_bits(WideMaskVector mask) {
#if FUSEDSTEP_VECTOR_BYTES == 64
    return _mm512_movepi64_mask(reinterpret_cast<__m512i>(mask));
#elif defined(FUSEDSTEP_X86)
    return FUSEDSTEP_X86(movemask_pd)(reinterpret_cast<DoubleVector>(mask));
#elif defined(FUSEDSTEP_NEON)
    return static_cast<std::uint32_t>(vaddvq_s64(mask & WideMaskVector{1, 2}));
#else
    return static_cast<std::uint32_t>((mask[0] & 1) | (mask[1] & 2));
#endif
  }

  FUSEDSTEP_INLINE static std::uint32_t to_bits(MaskVector mask) {
#if FUSEDSTEP_VECTOR_BYTES == 64
    return _mm512_movepi32_mask(reinterpret_cast<__m512i>(mask));
#elif FUSEDSTEP_VECTOR_BYTES == 32
    return _mm256_movemask_ps(reinterpret_cast<__m256>(mask));
#elif defined(__x86_64__)
    return _mm_movemask_ps(reinterpret_cast<__m128>(mask));
#elif defined(FUSEDSTEP_NEON)
    return vaddvq_s32(mask & MaskVector{1, 2, 4, 8});
#else
    return (mask[0] & 1) | (mask[1] & 2) | (mask[2] & 4) | (mask[3] & 8);
#endif
  }
};

template <class Real, class Tag>
FUSEDSTEP_INLINE SimdRows<Tag, Real> rows_of(SimdWave<Tag> /*wave*/) {
  return {};
}

}  // namespace fusedstep::detail
