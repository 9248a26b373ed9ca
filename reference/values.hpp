#pragma once

#include <cmath>
#include <limits>
#include <optional>
#include <vector>

// The reference consists of serial loops that read like the formulas of docs/numerics.md. They have
// no arithmetic in common with the kernels, and must give the same bits.
namespace fusedstep::reference {

using Values = std::vector<float>;
/// An optional gradient for each tensor.
template <class Real>
using GradientsOf = std::vector<std::optional<std::vector<Real>>>;
using Gradients = GradientsOf<float>;

/// Returns zero for a subnormal. An optimizer's state passes through this before it is stored.
template <class Real>
Real flush_subnormal(Real x) {
  return std::fabs(x) < std::numeric_limits<Real>::min() ? Real{0} : x;
}

/// Returns zero for a subnormal, an infinity or a NaN. A residual passes through this before it is
/// stored.
template <class Real>
Real normal_or_zero(Real x) {
  return std::isnormal(x) ? x : Real{0};
}

/// Returns whether no value is NaN or is larger than `limit` in magnitude.
template <class Real>
bool all_within(const GradientsOf<Real>& gradients, Real limit) {
  for (const auto& gradient : gradients) {
    if (!gradient) continue;
    for (const Real x : *gradient) {
      if (std::isnan(x) || std::fabs(x) > limit) return false;
    }
  }
  return true;
}

}  // namespace fusedstep::reference
