#pragma once

#include <cstdint>
#include <type_traits>

#include <fusedstep/kernels/launch/wave.hpp>

// A row is 32 consecutive values of an array, one for each lane of a wave. Row r is the values 32 r
// to 32 r + 31, and lane j always has value 32 r + j. A sum first adds each lane's values of all
// rows, and then adds across the lanes in a fixed tree. Its order is thus the same on all hardware,
// and so are its bits.
//
// `rows_of<Real>(wave)` returns an object with the members below. `count` is always the number of
// values in the whole array, so the last row may be incomplete.
//
//   `Row`, `Codes`, `Magnitudes`    hold a `Real`, a 32-bit word or a `magnitude_key` for
//                                   each lane.
//   `batch`                         is how many rows to load before the first is used.
//   `is_full`                       says that no row is incomplete. If `has_full_form`, then
//                                   `FullForm` is the type of the same rows with `is_full`.
//   `to_visit(most, count)`         returns how many rows a loop visits, at most `most`. It may
//                                   include rows that lie past `count`.
//   `load(array, row, count)`       returns a row, with zeros past `count`.
//   `store(array, row, count, values, non_temporal)`   stores the values before `count`.
//   `trim(values, row, count)`      sets the values past `count` to zero.
//   `ballot(values, test)`          returns a word whose bit j is `test` of lane j's value.
//   `pick(bits, one, zero)`         gives lane j `one` if bit j is set, and otherwise `zero`.
//   `fold(values, operation)`       reduces across lanes: j with j + 16, then with j + 8, etc.
//   `load_codes`, `store_codes`     move a row of 8- or 16-bit words, widened as in pack.hpp.
//   `load_nibbles`, `store_nibbles` move a row of 4-bit codes. Byte j holds lanes j and j + 16.
//   `sequence(start, stride)`       gives lane j the word `start + stride * j`.
//   `prefetch(array, row)`          prefetches a row.
//   `leader()`                      is true on exactly one thread of the wave.
namespace fusedstep::detail {

/// Returns a mask of the lanes whose values in this row lie before `count`.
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

FUSEDSTEP_INLINE int row_count(int count) {
  return static_cast<int>(static_cast<unsigned>(count + lanes - 1) / lanes);
}

/// Returns the bits of |x| as an integer, which orders values by magnitude with NaN as the largest.
/// Unlike a maximum of floats, a maximum of these keys does not depend on the order of its terms.
FUSEDSTEP_INLINE std::int32_t magnitude_key(float x) {
  return __builtin_bit_cast(std::int32_t, abs(x));
}
FUSEDSTEP_INLINE std::int64_t magnitude_key(double x) {
  return __builtin_bit_cast(std::int64_t, abs(x));
}
#ifdef FUSEDSTEP_SIMD_BACKEND
using WideMaskVector = decltype(DoubleVector{} < 0);

FUSEDSTEP_INLINE WideMaskVector magnitude_key(DoubleVector x) {
  return reinterpret_cast<WideMaskVector>(abs(x));
}
FUSEDSTEP_INLINE MaskVector magnitude_key(FloatVector x) {
  return reinterpret_cast<MaskVector>(abs(x));
}
#if defined(FUSEDSTEP_X86) && FUSEDSTEP_VECTOR_BYTES == 16
/// Returns the larger of two keys by the sign of their difference, since SSE2 cannot compare 64-bit
/// integers.
FUSEDSTEP_INLINE WideMaskVector max(WideMaskVector a, WideMaskVector b) {
  return a - ((a - b) & (a - b) >> 63);
}
#endif
#endif

struct Plus {
  template <class Value>
  FUSEDSTEP_INLINE Value operator()(Value a, Value b) const {
    return a + b;
  }
};

struct Max {
  template <class Value>
  FUSEDSTEP_INLINE Value operator()(Value a, Value b) const {
    return max(a, b);
  }
};

/// Returns the lower or upper four bits of a widened `Byte`, sign-extended if `Byte` is signed.
template <class Byte, class Bits>
FUSEDSTEP_INLINE Bits nibble(Bits byte, bool upper) {
  if constexpr (std::is_signed_v<Byte>)
    return upper ? shift_right_signed(byte, 4) : shift_right_signed(byte << 28, 28);
  return upper ? byte >> 4 : byte & 15U;
}

template <class Bits>
FUSEDSTEP_INLINE Bits two_nibbles(Bits lower, Bits upper) {
  return (lower & 15U) | (upper << 4 & 0xf0U);
}

/// Returns `Batch` rows, which are `row_at(first)`, `row_at(first + 1)` and so on. Do not declare a
/// local batch const, since GCC then copies it through memory instead of keeping it in registers.
template <int Batch, class RowAt>
FUSEDSTEP_INLINE auto make_batch(int first, const RowAt& row_at) {
  RowOf<decltype(row_at(0)), Batch> rows;
  FUSEDSTEP_UNROLL_ON_DEVICE
  for (int i = 0; i < Batch; ++i) rows.part[i] = row_at(first + i);
  return rows;
}

/// Calls `use(row, values)` for each row of an array of `count` values. It loads the rows a batch
/// at a time, with `batch_at(first_row)`.
template <class BatchAt, class Use>
FUSEDSTEP_INLINE void stream_rows(int count, const BatchAt& batch_at, const Use& use) {
  constexpr int batch = decltype(batch_at(0))::parts;
  const int end = row_count(count);
  for (int first = 0; first < end; first += batch) {
    auto rows = batch_at(first);
    FUSEDSTEP_UNROLL_ON_DEVICE
    for (int i = 0; i < batch; ++i) {
      if (i == 0 || first + i < end) use(first + i, rows.part[i]);
    }
  }
}

/// The base of the rows in which one thread holds all lanes.
struct OneThreadRows {
  static constexpr int batch = 1;
  static constexpr bool is_full = false, has_full_form = false;

  FUSEDSTEP_INLINE static bool leader() { return true; }
  FUSEDSTEP_INLINE static int to_visit(int most, int count) { return min(most, row_count(count)); }
};

/// The rows of a `SerialWave`, which are plain arrays.
template <class Number>
struct SerialRows : OneThreadRows {
  using Real = Number;
  using Row = RowOf<Real, lanes>;
  using Codes = RowOf<std::uint32_t, lanes>;
  using Magnitudes = RowOf<decltype(magnitude_key(Real{})), lanes>;

  FUSEDSTEP_INLINE static void prefetch(const Real* /*array*/, int /*row*/) {}

  FUSEDSTEP_INLINE static Row load(const Real* array, int row, int count) {
    const int first = row * lanes;
    Row values;
    if (count - first >= lanes) {
      for (int j = 0; j < lanes; ++j) values.part[j] = array[first + j];
    } else {
      for (int j = 0; j < lanes; ++j) values.part[j] = j < count - first ? array[first + j] : 0;
    }
    return values;
  }

  FUSEDSTEP_INLINE static void store(Real* array, int row, int count, const Row& values,
                                     bool /*non_temporal*/ = false) {
    const int first = row * lanes;
    if (count - first >= lanes) {
      for (int j = 0; j < lanes; ++j) array[first + j] = values.part[j];
    } else {
      for (int j = 0; j < count - first; ++j) array[first + j] = values.part[j];
    }
  }

  FUSEDSTEP_INLINE static Row trim(const Row& values, int row, int count) {
    return load(values.part, 0, count - row * lanes);
  }

  template <class Test>
  FUSEDSTEP_INLINE static std::uint32_t ballot(const Row& values, Test test) {
    std::uint32_t bits = 0;
    for (int j = 0; j < lanes; ++j) bits |= (test(values.part[j]) ? 1U : 0U) << j;
    return bits;
  }

  FUSEDSTEP_INLINE static Row pick(std::uint32_t bits, Real one, Real zero) {
    const Real choices[] = {zero, one};
    Row values;
    for (int j = 0; j < lanes; ++j) values.part[j] = choices[bits >> j & 1U];
    return values;
  }

  template <class Values, class Operation>
  FUSEDSTEP_INLINE static auto fold(const Values& values, Operation operation) {
    return combine_halves(values, operation);
  }

  template <class Word>
  FUSEDSTEP_INLINE static Codes load_codes(const Word* words, int row) {
    Codes codes;
    for (int j = 0; j < lanes; ++j) codes.part[j] = widened(words[row * lanes + j]);
    return codes;
  }

  template <class Word>
  FUSEDSTEP_INLINE static void store_codes(Word* words, int row, const Codes& codes) {
    for (int j = 0; j < lanes; ++j) words[row * lanes + j] = narrowed<Word>(codes.part[j]);
  }

  template <class Byte>
  FUSEDSTEP_INLINE static Codes load_nibbles(const Byte* bytes, int row) {
    Codes codes;
    for (int j = 0; j < half; ++j) {
      codes.part[j] = nibble<Byte>(widened(bytes[row * half + j]), false);
      codes.part[j + half] = nibble<Byte>(widened(bytes[row * half + j]), true);
    }
    return codes;
  }

  template <class Byte>
  FUSEDSTEP_INLINE static void store_nibbles(Byte* bytes, int row, const Codes& codes) {
    for (int j = 0; j < half; ++j)
      bytes[row * half + j] = narrowed<Byte>(two_nibbles(codes.part[j], codes.part[j + half]));
  }

  FUSEDSTEP_INLINE static Codes sequence(std::uint32_t start, std::uint32_t stride) {
    Codes values;
    for (int j = 0; j < lanes; ++j) values.part[j] = start + j * stride;
    return values;
  }

 private:
  static constexpr int half = lanes / 2;
};

template <class Real>
FUSEDSTEP_INLINE SerialRows<Real> rows_of(SerialWave /*wave*/) {
  return {};
}

}  // namespace fusedstep::detail
