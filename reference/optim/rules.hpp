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

/// One step of one tensor, as a rule sees it.
template <class Real>
struct Update {
  const RuleSettings& settings;
  std::int64_t t;
  const std::vector<Real>& gradient;
  std::vector<Real>& weights;
  /// Gives the next array of state, which is zeros at first.
  std::function<std::vector<Real>&(Moment)> next_state;
  /// Gives the norm over the whole tensor.
  std::function<double(const std::vector<Real>&)> norm;
  bool has_int8_state;

  /// A new value of the state, as the rest of the step uses it.
  Real kept(Real x) const { return has_int8_state ? x : without_subnormal(x); }
  /// The same in a rule that has an eps. A tiny one keeps subnormals.
  Real kept_beside_eps(Real x) const {
    return settings.eps < (std::is_same_v<Real, float> ? 1e-11 : 1e-137) ? x : kept(x);
  }
};

using RuleTwin = std::tuple<void (*)(const Update<float>&), void (*)(const Update<double>&)>;

/// 1 - beta^t, or 1 without `bias_correction`. The power is the product of beta^(2^k) over the set
/// bits k of t, from the lowest.
inline double correction(const RuleSettings& settings, double beta, std::int64_t t) {
  if (!settings.bias_correction) return 1;
  double product = 1;
  for (double factor = beta; t != 0; t /= 2, factor = factor * factor) {
    if (t % 2 == 1) product = product * factor;
  }
  return 1 - product;
}

/// Moves m and v towards g and its square.
template <class Real>
void move_moments(const Update<Real>& update, Real g, Real& m, Real& v) {
  const RuleSettings& s = update.settings;
  m = update.kept_beside_eps(static_cast<Real>(s.beta1) * m + static_cast<Real>(1 - s.beta1) * g);
  v = update.kept_beside_eps(static_cast<Real>(s.beta2) * v +
                             (static_cast<Real>(1 - s.beta2) * g) * g);
}

}  // namespace fusedstep::reference
