#pragma once

#include <fusedstep/kernels/core/overflow_flag.hpp>
#include <fusedstep/kernels/core/scalar.hpp>

// Only for kernels, or on the host if they run there.
namespace fusedstep::detail {

FUSEDSTEP_INLINE bool holds(const OverflowFlag& verdict) {
  return verdict.word != nullptr && *verdict.word == verdict.stamp;
}

FUSEDSTEP_INLINE double value_of(const Factor& factor) {
  if (holds(factor.overflow)) return 1;
  return factor.new_scale == nullptr ? factor.constant
                                     : *factor.new_scale / *factor.old_scale * factor.constant;
}

}  // namespace fusedstep::detail
