#pragma once

#include <cstdint>

#include <fusedstep/kernels/launch/pack.hpp>

// A wave is 32 lanes that work on one item together: a loop, a few vector registers or a CUDA warp.
// Formulas are written against it once. Sums run down each lane and are then folded across the
// lanes, so their order is the same on every backend.
//
//   Row                        one value per lane; row r of an array is values 32 r to 32 r + 31
//   rows(count)                how many rows to visit for `count` values; may be too many
//   batch                      the rows in a `Batch`
//   load(array, row, count)    zeros past `count`
//   store(array, row, count, values)
//   trim(values, row, count)   zeros past `count`
//   ballot(values, test)       bit j is the test of lane j
//   pick(bits, one, zero)      the reverse: a value for each bit
//   fold(values)               the sum over the lanes
//   Held, each_pack, combine   for streaming through arrays of any type: see pack.hpp
//   each_lane(action), leader(), prefetch(array, row)
namespace fusedstep::detail {

inline constexpr int lanes = 32;
/// The most values that a body may hold in rows at once.
inline constexpr int max_block = lanes * lanes;

/// A bit for each lane of a row that lies within `count` values.
FUSEDSTEP_INLINE std::uint32_t lanes_in_use(int row, int count) {
  const int left = count - row * lanes;
  if (left >= lanes) return ~0U;
  return left > 0 ? (1U << left) - 1 : 0;
}

FUSEDSTEP_INLINE int count_bits(std::uint32_t bits) {
#ifdef __CUDA_ARCH__
  return __popc(bits);
#else
  return __builtin_popcount(bits);
#endif
}

/// As many rows as are worth loading before the first is used. Do not declare a local one const:
/// GCC then copies it through memory instead of keeping it in registers.
template <class Wave>
using Batch = RowOf<typename Wave::Row, Wave::batch>;

/// The rows that `row_at` gives from `first` on.
template <class Wave, class RowAt>
FUSEDSTEP_INLINE Batch<Wave> make_batch(int first, const RowAt& row_at) {
  Batch<Wave> rows;
  FUSEDSTEP_UNROLL_ON_DEVICE
  for (int i = 0; i < Wave::batch; ++i) rows.part[i] = row_at(first + i);
  return rows;
}

template <class Wave>
FUSEDSTEP_INLINE Batch<Wave> load_batch(Wave wave, const float* array, int first, int count) {
  return make_batch<Wave>(
      first, [&](int row) FUSEDSTEP_INLINE_LAMBDA { return wave.load(array, row, count); });
}

/// Gives each row of an array to `use`, and perhaps some rows of zeros after them.
template <class Wave, class Use>
FUSEDSTEP_INLINE void read_rows(Wave wave, const float* array, int count, const Use& use) {
  for (int first = 0; first * lanes < count; first += Wave::batch) {
    wave.prefetch(array, first + max_block / lanes);
    Batch<Wave> rows = load_batch(wave, array, first, count);  // NOLINT(misc-const-correctness)
    FUSEDSTEP_UNROLL_ON_DEVICE
    for (int i = 0; i < Wave::batch; ++i) use(rows.part[i]);
  }
}

/// Stores the batches that `source(first_row)` gives.
template <class Wave, class Source>
FUSEDSTEP_INLINE void store_rows(Wave wave, float* array, int count, const Source& source) {
  for (int first = 0; first * lanes < count; first += Wave::batch) {
    Batch<Wave> rows = source(first);  // NOLINT(misc-const-correctness)
    FUSEDSTEP_UNROLL_ON_DEVICE
    for (int i = 0; i < Wave::batch; ++i) wave.store(array, first + i, count, rows.part[i]);
  }
}

/// What waves have in common whose lanes all belong to one thread.
template <class Value>
struct OneThreadWave {
  static constexpr int width = sizeof(Value) / sizeof(float);  // NOLINT(*-sizeof-expression)
  static constexpr int parts = lanes / width;
  static constexpr int batch = 1;
  using Row = RowOf<Value, parts>;
  template <class Number>
  using Held = HeldSpan<Number>;

  FUSEDSTEP_INLINE static bool leader() { return true; }
  FUSEDSTEP_INLINE static int rows(int count) { return (count + lanes - 1) / lanes; }

  template <class Action>
  FUSEDSTEP_INLINE static void each_lane(const Action& action) {
    for (int lane = 0; lane < lanes; ++lane) action(lane);
  }

  FUSEDSTEP_INLINE static Row load(const float* array, int row, int count) {
    const int first = row * lanes;
    if (count - first >= lanes) [[likely]]
      return from_floats(array + first);
    float padded[lanes];
    for (int j = 0; j < lanes; ++j) padded[j] = first + j < count ? array[first + j] : 0.0F;
    return from_floats(padded);
  }

  FUSEDSTEP_INLINE static void store(float* array, int row, int count, const Row& values) {
    const int first = row * lanes;
    if (count - first >= lanes) [[likely]]
      return to_floats(values, array + first);
    float padded[lanes];
    to_floats(values, padded);
    for (int j = 0; j < lanes; ++j) {
      if (first + j < count) array[first + j] = padded[j];
    }
  }

  FUSEDSTEP_INLINE static Row trim(const Row& values, int row, int count) {
    if (count - row * lanes >= lanes) [[likely]]
      return values;
    float whole[lanes];
    to_floats(values, whole);
    return load(whole, 0, count - row * lanes);
  }

  FUSEDSTEP_INLINE static float fold(const Row& values) {
    float sums[lanes];
    to_floats(values, sums);
    for (int half = lanes / 2; half > 0; half /= 2) {
      for (int j = 0; j < half; ++j) sums[j] += sums[j + half];
    }
    return sums[0];
  }

 private:
  FUSEDSTEP_INLINE static Row from_floats(const float* floats) {
    Row row;
    for (int p = 0; p < parts; ++p, floats += width) {
      Value part;
      __builtin_memcpy(&part, floats, sizeof(Value));
      row.part[p] = part;
    }
    return row;
  }

  FUSEDSTEP_INLINE static void to_floats(const Row& row, float* floats) {
    for (int p = 0; p < parts; ++p, floats += width) {
      const Value part = row.part[p];
      __builtin_memcpy(floats, &part, sizeof(Value));
    }
  }
};

/// The plain wave: loops that any Kokkos back end can run.
struct SerialWave : OneThreadWave<float> {
  FUSEDSTEP_INLINE static void prefetch(const float* /*array*/, int /*row*/) {}

  template <class Test>
  FUSEDSTEP_INLINE static std::uint32_t ballot(const Row& values, Test test) {
    std::uint32_t bits = 0;
    for (int j = 0; j < lanes; ++j) bits |= (test(values.part[j]) ? 1U : 0U) << j;
    return bits;
  }

  FUSEDSTEP_INLINE static Row pick(std::uint32_t bits, float one, float zero) {
    const float choices[] = {zero, one};
    Row row;
    for (int j = 0; j < lanes; ++j) row.part[j] = choices[bits >> j & 1U];
    return row;
  }

  template <class Action>
  FUSEDSTEP_INLINE static void each_pack(int count, const Action& action) {
    for (std::int64_t i = 0; i < count; ++i) action(ScalarPack{i});
  }

  template <class Number, class View, class Operation>
  FUSEDSTEP_INLINE static Number combine(Held<Number> held, View view, Operation operation) {
    for (Number& x : held.part) x = view(x);
    for (int half = span_length / 2; half > 0; half /= 2) {
      for (int j = 0; j < half; ++j) held.part[j] = operation(held.part[j], held.part[j + half]);
    }
    return held.part[0];
  }
};

}  // namespace fusedstep::detail
