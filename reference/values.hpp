#pragma once

#include <cmath>
#include <limits>
#include <optional>
#include <vector>

// Serial loops that read like the formulas of docs/numerics.md. They share no arithmetic with the
// kernels, and must give the same bits.
namespace fusedstep::reference {

using Values = std::vector<float>;
/// A gradient for each tensor, or none.
using Gradients = std::vector<std::optional<Values>>;

/// How moments and residuals are stored.
template <class Real>
Real without_subnormal(Real x) {
  return std::fabs(x) < std::numeric_limits<Real>::min() ? Real{0} : x;
}

/// Whether every value is a number no larger than `limit` in magnitude.
inline bool all_within(const Gradients& gradients, float limit) {
  for (const std::optional<Values>& gradient : gradients) {
    if (!gradient) continue;
    for (const float x : *gradient) {
      if (std::isnan(x) || std::fabs(x) > limit) return false;
    }
  }
  return true;
}

}  // namespace fusedstep::reference
