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
template <class Real>
using GradientsOf = std::vector<std::optional<std::vector<Real>>>;
using Gradients = GradientsOf<float>;

/// How moments are stored.
template <class Real>
Real without_subnormal(Real x) {
  return std::fabs(x) < std::numeric_limits<Real>::min() ? Real{0} : x;
}

/// How residuals are stored.
template <class Real>
Real if_normal(Real x) {
  return std::isnormal(x) ? x : Real{0};
}

/// Whether every value is a number no larger than `limit` in magnitude.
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
