#pragma once

#include <cstdint>

#include <fusedstep/kernels/codec/stages.hpp>
#include <fusedstep/kernels/core/half.hpp>
#include <fusedstep/kernels/launch/rows.hpp>

#if defined(FUSEDSTEP_SIMD_BACKEND)
#include <fusedstep/kernels/launch/simd_pack.hpp>
#endif

// How kernels read and write the caller's tensors, a row at a time (see rows.hpp). A call whose
// tensors all have the type of the arithmetic uses `PlainValues`. Any other runs a second copy of
// the kernel with `MixedValues`, which converts each row in registers.
namespace fusedstep::detail {

/// Returns a row of an array of `count` 16-bit values as codes (see half.hpp), with zeros past
/// `count`.
template <class Rows>
FUSEDSTEP_INLINE auto load_halves(Rows rows, const std::uint16_t* words, int row, int count) {
  const int left = count - row * lanes;
  if constexpr (std::is_base_of_v<OneThreadRows, Rows>) {
    if (left >= lanes) [[likely]]
      return rows.load_codes(words, row);
    std::uint16_t padded[lanes];
    for (int j = 0; j < lanes; ++j) padded[j] = j < left ? words[row * lanes + j] : 0;
    return rows.load_codes(padded, 0);
  } else {
    return rows.lane < left ? rows.load_codes(words, row) : typename Rows::Codes{};
  }
}

/// Stores those codes of a row that lie before `count`.
template <class Rows>
FUSEDSTEP_INLINE void store_halves(Rows rows, std::uint16_t* words, int row, int count,
                                   const typename Rows::Codes& codes,
                                   [[maybe_unused]] bool non_temporal = false) {
  const int left = count - row * lanes;
  if constexpr (std::is_base_of_v<OneThreadRows, Rows>) {
    if (left >= lanes) [[likely]] {
#if defined(FUSEDSTEP_SIMD_BACKEND)
      if (non_temporal) return SimdPack{std::int64_t{row} * lanes}.store_non_temporal(words, codes);
#endif
      return rows.store_codes(words, row, codes);
    }
    std::uint16_t padded[lanes];
    rows.store_codes(padded, 0, codes);
    for (int j = 0; j < lanes; ++j) {
      if (j < left) words[row * lanes + j] = padded[j];
    }
  } else if (rows.lane < left) {
    rows.store_codes(words, row, codes);
  }
}

/// Widens a row of codes to f32.
template <class Half, class Codes>
FUSEDSTEP_INLINE auto widen_row(const Codes& codes) {
  return map([](auto code) FUSEDSTEP_INLINE_LAMBDA { return Half::widen(code); }, codes);
}

/// Rounds a row of f32 values to nearest even, and returns their codes.
template <class Half, class Row>
FUSEDSTEP_INLINE auto narrow_row(const Row& values) {
  return map([](auto x) FUSEDSTEP_INLINE_LAMBDA { return Half::narrow(x); }, values);
}

/// Points into a tensor of `Number`s, which are f32 or f64.
template <class Number>
struct PlainValues {
  using Real = Number;

  Real* data = nullptr;

  /// Returns the start of a tensor. Only `MixedValues` needs its type.
  FUSEDSTEP_INLINE static PlainValues of(const void* tensor, DataType /*type*/) {
    return {static_cast<Real*>(const_cast<void*>(tensor))};
  }
  FUSEDSTEP_INLINE PlainValues operator+(std::int64_t offset) const { return {data + offset}; }

  /// Returns `Batch` rows from row `first` on, with zeros past `count`.
  template <int Batch, class Rows>
  FUSEDSTEP_INLINE auto load(Rows rows, int first, int count) const {
    return make_batch<Batch>(
        first, [&](int row) FUSEDSTEP_INLINE_LAMBDA { return rows.load(data, row, count); });
  }

  template <class Rows>
  FUSEDSTEP_INLINE void store(Rows rows, int row, int count, const typename Rows::Row& values,
                              bool non_temporal) const {
    rows.store(data, row, count, values, non_temporal);
  }

  template <class Rows>
  FUSEDSTEP_INLINE void prefetch(Rows rows, int row) const {
    rows.prefetch(data, row);
  }
};

/// Points into a tensor of f32, bf16 or f16 values, which it loads and stores as f32. It has the
/// members of `PlainValues`. The type is the same for a whole piece, so a CPU predicts the branches
/// on it, and a warp does not diverge.
struct MixedValues {
  using Real = float;

  void* data = nullptr;
  DataType type = DataType::f32;

  FUSEDSTEP_INLINE static MixedValues of(const void* tensor, DataType tensor_type) {
    return {const_cast<void*>(tensor), tensor_type};
  }
  FUSEDSTEP_INLINE MixedValues operator+(std::int64_t offset) const {
    return {static_cast<std::byte*>(data) + offset * (is_16_bit(type) ? 2 : 4), type};
  }

  FUSEDSTEP_INLINE PlainValues<float> singles() const { return {static_cast<float*>(data)}; }
  FUSEDSTEP_INLINE std::uint16_t* halves() const { return static_cast<std::uint16_t*>(data); }

  template <int Batch, class Rows>
  FUSEDSTEP_INLINE auto load(Rows rows, int first, int count) const {
    if (type == DataType::f32) return singles().load<Batch>(rows, first, count);
    // All loads of a batch come before the next branch, so that a GPU has them in flight together.
    auto codes = make_batch<Batch>(first, [&](int row) FUSEDSTEP_INLINE_LAMBDA {
      return load_halves(rows, halves(), row, count);
    });
    if (type == DataType::bf16)
      return map([](const auto& row) FUSEDSTEP_INLINE_LAMBDA { return widen_row<Bf16>(row); },
                 codes);
    return map([](const auto& row) FUSEDSTEP_INLINE_LAMBDA { return widen_row<F16>(row); }, codes);
  }

  template <class Rows>
  FUSEDSTEP_INLINE void store(Rows rows, int row, int count, const typename Rows::Row& values,
                              bool non_temporal) const {
    if (type == DataType::f32) return singles().store(rows, row, count, values, non_temporal);
    auto codes = type == DataType::bf16 ? narrow_row<Bf16>(values) : narrow_row<F16>(values);
    store_halves(rows, halves(), row, count, codes, non_temporal);
  }

  template <class Rows>
  FUSEDSTEP_INLINE void prefetch(Rows rows, int row) const {
    // Two rows of 16-bit values take the bytes of one row of f32.
    singles().prefetch(rows, is_16_bit(type) ? row >> 1 : row);
  }
};

/// Returns where a piece starts in a tensor that is entry `entry` of a table. `types` may be null.
template <class Values>
FUSEDSTEP_INLINE Values values_at(void* const* tensors, const DataType* types, std::int64_t entry,
                                  const PieceRun& run, std::int64_t offset) {
  if (tensors[entry] == nullptr) return {};
  return Values::of(tensors[entry], types != nullptr ? types[entry] : run.wire_type) + offset;
}

}  // namespace fusedstep::detail
