#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include <fusedstep/kernels/launch/row.hpp>

// Conversions between rows of 64-bit and 32-bit values. `map` cannot do these, since a row of
// doubles takes twice as many SIMD vectors as a row of floats.
namespace fusedstep::detail {

/// Rounds a row to f32, from which all small floats are rounded. A double beyond its range becomes
/// infinite.
template <class Value, int Parts>
FUSEDSTEP_INLINE auto to_f32(const RowOf<Value, Parts>& values) {
  if constexpr (std::is_same_v<Value, double>) {
    return map([](double x) FUSEDSTEP_INLINE_LAMBDA { return static_cast<float>(x); }, values);
  } else {
    return values;
  }
}

template <int Parts>
FUSEDSTEP_INLINE auto to_f64(const RowOf<float, Parts>& values) {
  return map([](float x) FUSEDSTEP_INLINE_LAMBDA { return static_cast<double>(x); }, values);
}

/// Returns the lowest 32 bits of a value.
template <class Value>
FUSEDSTEP_INLINE auto low_word(Value x) {
  if constexpr (std::is_same_v<Value, double>) {
    return static_cast<std::uint32_t>(__builtin_bit_cast(std::uint64_t, x));
  } else {
    return bits_of(x);
  }
}

template <class Value, int Parts>
FUSEDSTEP_INLINE auto low_words(const RowOf<Value, Parts>& values) {
  return map([](Value x) FUSEDSTEP_INLINE_LAMBDA { return low_word(x); }, values);
}

#ifdef FUSEDSTEP_SIMD_BACKEND
/// Converts between two vectors of doubles and one of 32-bit values. `Lane` counts the doubles of
/// one vector.
template <class Lanes = std::make_index_sequence<sizeof(DoubleVector) / sizeof(double)>>
struct DoublePair;

template <std::size_t... Lane>
struct DoublePair<std::index_sequence<Lane...>> {
  static constexpr std::size_t width = sizeof...(Lane);
  using Both = double __attribute__((vector_size(2 * FUSEDSTEP_VECTOR_BYTES)));

  FUSEDSTEP_INLINE static FloatVector to_f32(DoubleVector low, DoubleVector high) {
    const Both both = __builtin_shufflevector(low, high, Lane..., (width + Lane)...);
    return __builtin_convertvector(both, FloatVector);
  }

  FUSEDSTEP_INLINE static void to_f64(FloatVector singles, DoubleVector& low, DoubleVector& high) {
    const Both both = __builtin_convertvector(singles, Both);
    low = __builtin_shufflevector(both, both, Lane...);
    high = __builtin_shufflevector(both, both, (width + Lane)...);
  }

  FUSEDSTEP_INLINE static BitsVector low_words(DoubleVector low, DoubleVector high) {
    return __builtin_shufflevector(reinterpret_cast<BitsVector>(low),
                                   reinterpret_cast<BitsVector>(high), (2 * Lane)...,
                                   (2 * (width + Lane))...);
  }
};

template <int Parts>
FUSEDSTEP_INLINE auto to_f32(const RowOf<DoubleVector, Parts>& values) {
  RowOf<FloatVector, Parts / 2> singles;
  for (int p = 0; p < Parts; p += 2)
    singles.part[p / 2] = DoublePair<>::to_f32(values.part[p], values.part[p + 1]);
  return singles;
}

template <int Parts>
FUSEDSTEP_INLINE auto to_f64(const RowOf<FloatVector, Parts>& values) {
  RowOf<DoubleVector, 2 * Parts> doubles;
  for (int p = 0; p < 2 * Parts; p += 2)
    DoublePair<>::to_f64(values.part[p / 2], doubles.part[p], doubles.part[p + 1]);
  return doubles;
}

template <int Parts>
FUSEDSTEP_INLINE auto low_words(const RowOf<DoubleVector, Parts>& values) {
  RowOf<BitsVector, Parts / 2> words;
  for (int p = 0; p < Parts; p += 2)
    words.part[p / 2] = DoublePair<>::low_words(values.part[p], values.part[p + 1]);
  return words;
}
#endif

/// Widens a row of f32 values to `Real`.
template <class Real, class Singles>
FUSEDSTEP_INLINE auto from_f32(const Singles& values) {
  if constexpr (std::is_same_v<Real, float>) {
    return values;
  } else {
    return to_f64(values);
  }
}

}  // namespace fusedstep::detail
