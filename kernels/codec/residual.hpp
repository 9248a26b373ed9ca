#pragma once

#include <fusedstep/kernels/core/lanewise.hpp>

namespace fusedstep::detail {

/// Returns zero for a subnormal, which would be slow, and for a NaN, which would spoil every later
/// call. One comparison finds both.
template <class Value>
FUSEDSTEP_INLINE Value flush_subnormal_and_nan(Value x) {
  return abs(x) >= min_normal(x) ? x : Value{};
}

/// Returns NaN for an infinity, and any other value unchanged.
template <class Value>
FUSEDSTEP_INLINE Value nan_if_infinite(Value x) {
  return x + x * Value{};
}

/// Returns zero for a subnormal, an infinity or a NaN. Every stored residual is normal or zero.
template <class Value>
FUSEDSTEP_INLINE Value normal_or_zero(Value x) {
  return flush_subnormal_and_nan(nan_if_infinite(x));
}

}  // namespace fusedstep::detail
