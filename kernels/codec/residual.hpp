#pragma once

#include <cfloat>
#include <type_traits>

#include <fusedstep/kernels/core/lanewise.hpp>

namespace fusedstep::detail {

/// What is stored of a residual: the value if it is a normal number, and otherwise zero. A
/// subnormal would be slow, and an infinity or a NaN would spoil every later call.
template <class Value>
FUSEDSTEP_INLINE Value normal_or_zero(Value x) {
  if constexpr (std::is_same_v<decltype(least_normal(x)), float>) {
    // Adding 1 to the exponent turns 255 into 0 and 0 into 1, so that one test finds both.
    return ((bits_of(x) + 0x00800000U) & 0x7f000000U) == 0 ? Value{} : x;
  } else {
    return magnitude(x) <= DBL_MAX ? flush_subnormal(x) : Value{};
  }
}

}  // namespace fusedstep::detail
