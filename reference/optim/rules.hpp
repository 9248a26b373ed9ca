#pragma once

#include <cstdint>
#include <functional>
#include <tuple>
#include <type_traits>
#include <vector>

#include <fusedstep/kernels/optim/settings.hpp>
#include <fusedstep/reference/optim/int8_state.hpp>
#include <fusedstep/reference/twins.hpp>
#include <fusedstep/reference/values.hpp>

namespace fusedstep::reference {

/// Holds what a rule works on in one step of one tensor.
template <class Real>
struct Update {
  const RuleSettings& settings;
  /// The number of the step, counted from 1.
  std::int64_t t;
  const std::vector<Real>& gradient;
  std::vector<Real>& weights;
  /// Returns the rule's next array of state. The arrays start as zeros.
  std::function<std::vector<Real>&(StateKind)> next_state;
  /// Returns the norm of some values over the whole tensor.
  std::function<double(const std::vector<Real>&)> norm;
  bool has_int8_state;

  /// Returns a new value of the state as the step goes on to use it. 8-bit state is not flushed.
  Real flushed(Real x) const { return has_int8_state ? x : flush_subnormal(x); }
  /// Flushes a value of a rule that divides by sqrt(v) + eps. With a tiny eps, subnormals are
  /// kept.
  Real flushed_unless_tiny_eps(Real x) const {
    return settings.eps < (std::is_same_v<Real, float> ? 1e-11 : 1e-137) ? x : flushed(x);
  }
};

/// The reference implementation of one optimizer, in f32 and in f64.
using RuleTwin = std::tuple<void (*)(const Update<float>&), void (*)(const Update<double>&)>;

/// Returns 1 - beta^t, or 1 without `bias_correction`. The power is the product of beta^(2^k) over
/// the set bits k of t, from the lowest.
inline double correction(const RuleSettings& settings, double beta, std::int64_t t) {
  if (!settings.bias_correction) return 1;
  double product = 1;
  for (double factor = beta; t != 0; t /= 2, factor = factor * factor) {
    if (t % 2 == 1) product = product * factor;
  }
  return 1 - product;
}

/// Updates Adam's moving averages `m` of the gradient `g` and `v` of its square.
template <class Real>
void update_moments(const Update<Real>& update, Real g, Real& m, Real& v) {
  const RuleSettings& s = update.settings;
  m = update.flushed_unless_tiny_eps(static_cast<Real>(s.beta1) * m +
                                     static_cast<Real>(1 - s.beta1) * g);
  v = update.flushed_unless_tiny_eps(static_cast<Real>(s.beta2) * v +
                                     (static_cast<Real>(1 - s.beta2) * g) * g);
}

}  // namespace fusedstep::reference
