#pragma once

#include <cstdint>
#include <utility>

#include <fusedstep/kernels/launch/rows.hpp>
#include <fusedstep/kernels/launch/simd_wave.hpp>

namespace fusedstep::detail {

/// The rows of a `SimdWave`, which are fp32 values in vector registers. A row is one `SimdPack`.
template <class Tag>
struct SimdRows : OneThreadRows {
  using Real = float;
  using Row = SimdPack::Values<float>;
  using Codes = SimdPack::Bits;
  using Magnitudes = RowOf<MaskVector, Row::parts>;

  FUSEDSTEP_INLINE static void prefetch(const float* array, int row) {
    prefetch_line(array, pack(row).first * 4);
    prefetch_line(array, pack(row).first * 4 + 64);
  }

  FUSEDSTEP_INLINE static Row load(const float* array, int row, int count) {
    if (is_whole(row, count)) [[likely]]
      return pack(row).load(array);
    float padded[lanes];
    for (int j = 0; j < lanes; ++j) {
      padded[j] = row * lanes + j < count ? array[row * lanes + j] : 0.0F;
      keep_as_loop();
    }
    return pack(0).load(padded);
  }

  FUSEDSTEP_INLINE static void store(float* array, int row, int count, const Row& values,
                                     bool non_temporal = false) {
    if (is_whole(row, count)) [[likely]] {
      if (non_temporal) {
        pack(row).store_non_temporal(
            reinterpret_cast<std::uint32_t*>(array),
            map([](auto x) FUSEDSTEP_INLINE_LAMBDA { return bits_of(x); }, values));
      } else {
        pack(row).store(array, values);
      }
      return;
    }
    float padded[lanes];
    pack(0).store(padded, values);
    for (int j = 0; row * lanes + j < count; ++j) {
      array[row * lanes + j] = padded[j];
      keep_as_loop();
    }
  }

  FUSEDSTEP_INLINE static Row trim(const Row& values, int row, int count) {
    if (is_whole(row, count)) [[likely]]
      return values;
    const auto left = static_cast<float>(count - row * lanes);
    return map([=](auto x, auto lane)
                   FUSEDSTEP_INLINE_LAMBDA { return to_float(lane) < left ? x : 0.0F; },
               values, sequence(0, 1));
  }

  template <class Test>
  FUSEDSTEP_INLINE static std::uint32_t ballot(const Row& values, Test test) {
    std::uint32_t bits = 0;
    for (int p = 0; p < parts; ++p) bits |= to_bits(test(values.part[p])) << (p * width);
    return bits;
  }

  FUSEDSTEP_INLINE static Row pick(std::uint32_t bits, float one, float zero) {
    const auto ones = splat<FloatVector>(one);
    const auto zeros = splat<FloatVector>(zero);
    const auto choose = [=](auto lane) FUSEDSTEP_INLINE_LAMBDA {
#if FUSEDSTEP_VECTOR_BYTES >= 32
      return reinterpret_cast<MaskVector>(bits << (31 - lane)) < 0 ? ones : zeros;
#else
      return ((BitsVector{1, 2, 4, 8} << lane[0]) & bits) == 0 ? zeros : ones;
#endif
    };
    return map(choose, sequence(0, 1));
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
    for (int p = 0; p < parts / 2; ++p) {
      const BitsVector both = SimdPack::widen(bytes + pack(row).first / 2 + p * width);
      codes.part[p] = nibble<Byte>(both, false);
      codes.part[p + parts / 2] = nibble<Byte>(both, true);
    }
    return codes;
  }

  template <class Byte>
  FUSEDSTEP_INLINE static void store_nibbles(Byte* bytes, int row, const Codes& codes) {
    Codes twice;
    for (int p = 0; p < parts / 2; ++p)
      twice.part[p + parts / 2] = twice.part[p] =
          two_nibbles(codes.part[p], codes.part[p + parts / 2]);
    std::uint8_t packed[lanes];
    pack(0).store(packed, twice);
    __builtin_memcpy(bytes + pack(row).first / 2, packed, lanes / 2);
  }

  FUSEDSTEP_INLINE static Codes sequence(std::uint32_t start, std::uint32_t stride) {
    return pack(0).sequence(start, stride);
  }

 private:
  static constexpr int width = SimdPack::width;
  static constexpr int parts = Row::parts;

  FUSEDSTEP_INLINE static SimdPack pack(int row) { return {std::int64_t{row} * lanes}; }
  FUSEDSTEP_INLINE static bool is_whole(int row, int count) { return row < count >> 5; }
  /// Keeps the compiler from unrolling the loop over an incomplete row, or turning it into
  /// `memcpy`. Either would take registers away from the common path for complete rows.
  FUSEDSTEP_INLINE static void keep_as_loop() { asm volatile(""); }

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
FUSEDSTEP_INLINE SimdRows<Tag> rows_of(SimdWave<Tag> /*wave*/) {
  return {};
}

}  // namespace fusedstep::detail
