#pragma once

#include <fusedstep/kernels/core/scalar.hpp>
#include <fusedstep/kernels/core/verdict.hpp>

// These functions read the executor's memory, so the host may call them only if kernels run on the
// host.
namespace fusedstep::detail {

FUSEDSTEP_INLINE bool is_set(const OverflowFlag& flag) {
  return flag.word != nullptr && *flag.word == flag.stamp;
}

FUSEDSTEP_INLINE double value_of(const ScaleFactor& factor) {
  if (is_set(factor.overflow)) return 1;
  return factor.new_scale == nullptr ? factor.constant
                                     : *factor.new_scale / *factor.old_scale * factor.constant;
}

}  // namespace fusedstep::detail
