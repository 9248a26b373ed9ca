#pragma once

#include <fusedstep/kernels/codec/piece.hpp>

// The two halves of a range check, which the guard's kernel and the encoder share.
namespace fusedstep::detail {

/// Returns the largest magnitude of `count` values, or NaN if there is one.
template <class Real, class Wave>
FUSEDSTEP_SHARED_LOOP Real largest_magnitude(Wave wave, const Real* values, int count) {
  auto rows = rows_of<Real>(wave);
  using Rows = decltype(rows);
  const auto load = [&](int row) FUSEDSTEP_INLINE_LAMBDA { return rows.load(values, row, count); };
  const auto add = [](auto size, auto x)
                       FUSEDSTEP_INLINE_LAMBDA { return max(size, magnitude_key(x)); };
  typename Rows::Magnitudes magnitudes{};
  stream_rows(
      count,
      [&](int first) FUSEDSTEP_INLINE_LAMBDA { return make_batch<Rows::batch>(first, load); },
      [&](int /*row*/, const auto& x)
          FUSEDSTEP_INLINE_LAMBDA { magnitudes = map(add, magnitudes, x); });
  return __builtin_bit_cast(Real, rows.fold(magnitudes, Max{}));
}

/// Sets the check's flag if `magnitude` is NaN or is beyond the check's limit.
template <class Real, class Wave>
FUSEDSTEP_INLINE void flag_if_beyond(Wave wave, Real magnitude, const RangeCheck& check) {
  // Several threads may store here, but all store the same value.
  if (magnitude_key(magnitude) > magnitude_key(static_cast<Real>(check.limit)) && wave.leader())
    *static_cast<volatile std::int64_t*>(check.overflow_word) = check.stamp;
}

}  // namespace fusedstep::detail
