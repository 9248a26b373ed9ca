#pragma once

#include <fusedstep/kernels/core/overflow_flag.hpp>
#include <fusedstep/kernels/core/scalar.hpp>

// These read the executor's memory, so the host may call them only if kernels run on the host.
namespace fusedstep::detail {

FUSEDSTEP_INLINE bool holds(const OverflowFlag& flag) {
  return flag.word != nullptr && *flag.word == flag.stamp;
}

FUSEDSTEP_INLINE double value_of(const Factor& factor) {
  if (holds(factor.overflow)) return 1;
  return factor.new_scale == nullptr ? factor.constant
                                     : *factor.new_scale / *factor.old_scale * factor.constant;
}

}  // namespace fusedstep::detail
