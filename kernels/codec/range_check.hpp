#pragma once

#include <fusedstep/kernels/codec/piece.hpp>
#include <fusedstep/kernels/codec/tensor_values.hpp>

// The two halves of a range check, which the guard's kernel and the encoder share.
namespace fusedstep::detail {

/// Returns the largest magnitude in the rows `load(0)`, `load(1)` and so on, which have `count`
/// values in all, or NaN if there is one.
template <class Rows, class Load>
FUSEDSTEP_INLINE auto largest_in_rows(Rows rows, int count, const Load& load) {
  const auto add = [](auto size, auto x)
                       FUSEDSTEP_INLINE_LAMBDA { return max(size, magnitude_key(x)); };
  typename Rows::Magnitudes magnitudes{};
  stream_rows(
      count,
      [&](int first) FUSEDSTEP_INLINE_LAMBDA { return make_batch<Rows::batch>(first, load); },
      [&](int /*row*/, const auto& x)
          FUSEDSTEP_INLINE_LAMBDA { magnitudes = map(add, magnitudes, x); });
  return __builtin_bit_cast(typename Rows::Real, rows.fold(magnitudes, Max{}));
}

/// Returns the largest magnitude of `count` values, or NaN if there is one.
template <class Wave, class Real>
FUSEDSTEP_SHARED_LOOP Real largest_magnitude(Wave wave, PlainValues<Real> values, int count) {
  auto rows = rows_of<Real>(wave);
  return largest_in_rows(rows, count, [&](int row) FUSEDSTEP_INLINE_LAMBDA {
    return rows.load(values.data, row, count);
  });
}

template <class Wave>
FUSEDSTEP_SHARED_LOOP float largest_magnitude(Wave wave, MixedValues values, int count) {
  if (values.type == DataType::f32) return largest_magnitude(wave, values.singles(), count);
  // The codes of both types are ordered like their magnitudes. So all are compared as if they were
  // bf16, which costs nothing, and only the largest is widened as what it is.
  auto rows = rows_of<float>(wave);
  const float largest = largest_in_rows(rows, count, [&](int row) FUSEDSTEP_INLINE_LAMBDA {
    return widen_row<Bf16>(load_halves(rows, values.halves(), row, count));
  });
  return values.type == DataType::f16 ? F16::widen(bits_of(largest)) : largest;
}

/// Sets the check's flag if `magnitude` is NaN or is beyond the check's limit.
template <class Real, class Wave>
FUSEDSTEP_INLINE void flag_if_beyond(Wave wave, Real magnitude, const RangeCheck& check) {
  // Several threads may store here, but all store the same value.
  if (magnitude_key(magnitude) > magnitude_key(static_cast<Real>(check.limit)) && wave.leader())
    *static_cast<volatile std::int64_t*>(check.overflow_word) = check.stamp;
}

}  // namespace fusedstep::detail
