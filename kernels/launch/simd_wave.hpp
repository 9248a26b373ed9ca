#pragma once

#include <cstdint>
#include <utility>

#include <fusedstep/kernels/launch/simd_pack.hpp>
#include <fusedstep/kernels/launch/wave.hpp>

namespace fusedstep::detail {

/// A wave in the widest vectors that this file is compiled for. `Tag` gives each build, and all
/// that is instantiated with it, symbols of its own.
template <class Tag>
struct SimdWave : OneThreadWave<FloatVector> {
  FUSEDSTEP_INLINE static void prefetch(const float* array, int row) {
    prefetch_line(array, std::int64_t{row} * lanes * sizeof(float));
    prefetch_line(array, std::int64_t{row} * lanes * sizeof(float) + 64);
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
    Row row;
    for (int p = 0; p < parts; ++p) {
      const MaskVector lane_bits = bit_of_each_lane(p, std::make_index_sequence<width>());
      row.part[p] = (lane_bits & static_cast<std::int32_t>(bits)) == 0 ? zeros : ones;
    }
    return row;
  }

  template <class Action>
  FUSEDSTEP_INLINE static void each_pack(int count, const Action& action) {
    const std::int64_t whole = count & -SimdPack::length;
#pragma GCC unroll 1
    for (std::int64_t first = 0; first < whole; first += SimdPack::length) action(SimdPack{first});
#pragma GCC unroll 1
    for (std::int64_t first = whole; first < count; ++first) {
      action(ScalarPack{first});
      asm volatile("");  // Vectorising these last few values would only slow the build.
    }
  }

  template <class Number, class View, class Operation>
  FUSEDSTEP_INLINE static Number combine(const Held<Number>& held, View view, Operation operation) {
    static_assert(span_length == 4 * SimdPack::length);
    const auto pair = [&](int first) FUSEDSTEP_INLINE_LAMBDA {
      return map(operation, map(view, SimdPack{first}.get(held)),
                 map(view, SimdPack{first + span_length / 2}.get(held)));
    };
    const auto vector = combine_halves(map(operation, pair(0), pair(SimdPack::length)), operation);
    constexpr int count = sizeof(vector) / sizeof(Number);
    return combine_lanes<count / 2>(vector, operation, std::make_index_sequence<count>())[0];
  }

 private:
  template <std::size_t Half, class Vector, class Operation, std::size_t... Lane>
  FUSEDSTEP_INLINE static Vector combine_lanes(Vector values, Operation operation,
                                               std::index_sequence<Lane...> all) {
    if constexpr (Half == 0) {
      return values;
    } else {
      const Vector partners = __builtin_shufflevector(values, values, (Lane ^ Half)...);
      return combine_lanes<Half / 2>(operation(values, partners), operation, all);
    }
  }

  template <std::size_t... Lane>
  FUSEDSTEP_INLINE static MaskVector bit_of_each_lane(int part,
                                                      std::index_sequence<Lane...> /*all*/) {
    return MaskVector{static_cast<std::int32_t>(1U << (part * width + Lane))...};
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
