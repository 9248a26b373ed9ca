#pragma once

#include <cstdint>
#include <utility>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include <fusedstep/kernels/launch/wave.hpp>

// The arrays of a stream do not overlap, which the compiler cannot see.
#if defined(__clang__)
#define FUSEDSTEP_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define FUSEDSTEP_INDEPENDENT _Pragma("GCC ivdep") _Pragma("GCC unroll 4")
#endif

#if defined(__AVX512DQ__)
#define FUSEDSTEP_VECTOR_BYTES 64
#elif defined(__AVX2__)
#define FUSEDSTEP_VECTOR_BYTES 32
#else
#define FUSEDSTEP_VECTOR_BYTES 16
#endif

namespace fusedstep::detail {

using FloatVector = float __attribute__((vector_size(FUSEDSTEP_VECTOR_BYTES)));
using MaskVector = std::int32_t __attribute__((vector_size(FUSEDSTEP_VECTOR_BYTES)));

/// A wave in the widest vectors that this file is compiled for. `Tag` gives each build, and all
/// that is instantiated with it, symbols of its own.
template <class Tag>
struct SimdWave : OneThreadWave<FloatVector> {
  static constexpr int line = 16;
  static constexpr int prefetch_distance = 128;

  /// Asks for a row that may lie past the array's end, hence the integer arithmetic.
  FUSEDSTEP_INLINE static void prefetch(const float* array, int row) {
    prefetch_line(array, std::int64_t{row} * lanes);
    prefetch_line(array, std::int64_t{row} * lanes + line);
  }

  template <class Test>
  FUSEDSTEP_INLINE static std::uint32_t ballot(const Row& values, Test test) {
    std::uint32_t bits = 0;
    for (int p = 0; p < parts; ++p) bits |= to_bits(test(values.part[p])) << (p * width);
    return bits;
  }

  FUSEDSTEP_INLINE static Row pick(std::uint32_t bits, float one, float zero) {
    const FloatVector ones = one - FloatVector{};  // Subtracting +0 keeps even the sign of -0.
    const FloatVector zeros = zero - FloatVector{};
    Row row;
    for (int p = 0; p < parts; ++p) {
      const MaskVector lane_bits = bit_of_each_lane(p, std::make_index_sequence<width>());
      row.part[p] = (lane_bits & static_cast<std::int32_t>(bits)) == 0 ? zeros : ones;
    }
    return row;
  }

  template <class Rule, int Arrays>
  FUSEDSTEP_INLINE static void stream(const Rule& rule, int count, const float* input,
                                      float* const (&arrays)[Arrays]) {
    std::int64_t first = 0;
    for (; first + line <= count; first += line) {
      prefetch_line(input, first + prefetch_distance);
      for (int a = 0; a < Arrays; ++a) prefetch_line(arrays[a], first + prefetch_distance);
      FUSEDSTEP_INDEPENDENT
      for (int j = 0; j < line; ++j) stream_value(rule, first + j, input, arrays);
    }
    for (; first < count; ++first) stream_value(rule, first, input, arrays);
  }

 private:
  template <std::size_t... Lane>
  FUSEDSTEP_INLINE static MaskVector bit_of_each_lane(int part,
                                                      std::index_sequence<Lane...> /*all*/) {
    return MaskVector{static_cast<std::int32_t>(1U << (part * width + Lane))...};
  }

  FUSEDSTEP_INLINE static void prefetch_line(const float* array, std::int64_t index) {
    const auto address = reinterpret_cast<std::uintptr_t>(array) + index * sizeof(float);
    __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(*-no-int-to-ptr)
  }

  FUSEDSTEP_INLINE static std::uint32_t to_bits(MaskVector mask) {
#if FUSEDSTEP_VECTOR_BYTES == 64
    return _mm512_movepi32_mask(reinterpret_cast<__m512i>(mask));
#elif FUSEDSTEP_VECTOR_BYTES == 32
    return _mm256_movemask_ps(reinterpret_cast<__m256>(mask));
#elif defined(__x86_64__)
    return _mm_movemask_ps(reinterpret_cast<__m128>(mask));
#else
    return (mask[0] & 1) | (mask[1] & 2) | (mask[2] & 4) | (mask[3] & 8);
#endif
  }
};

}  // namespace fusedstep::detail
