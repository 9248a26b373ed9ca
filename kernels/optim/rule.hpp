#pragma once

#include <cstdint>

#include <fusedstep/kernels/core/lanewise.hpp>
#include <fusedstep/kernels/optim/settings.hpp>

// An optimizer is a rule and a formula. lion.hpp is a short example.
//
// A rule is a struct with these static members:
//
//   name                           what users call it
//   defaults()                     a value for exactly the settings that it has
//   prepare<Real>(settings, step)  returns the formula for one step, counted from 1
//   applies_to(settings)           only if several rules have one name, because a setting
//                                  decides how much state there is
//
// A formula is a struct of one step's scalars, with these members:
//
//   states                                    its arrays of state
//   operator()(flush, grad, param, state...)  updates a weight and its state, or a vector of them
//   WithTrustRatio                            an alias of void, only if it has one, as LAMB has
//   direction(flush, grad, param, state...)   only if it has a trust ratio
namespace fusedstep::detail {

/// Describes one array of a formula's state.
struct StateInfo {
  /// The name is PyTorch's, such as "exp_avg".
  const char* name;
  /// Whether it holds squared gradients, which are never negative. 8-bit state depends on this.
  bool is_square;
};

inline constexpr int max_states = 3;

/// Lists a formula's arrays of state, which are the first `count` entries.
struct StateList {
  int count;
  StateInfo state[max_states];
};

/// Returns the gradient with L2 weight decay added. A decay of 0 adds nothing, since 0 times an
/// infinite weight would be NaN.
template <class Value, class Real>
FUSEDSTEP_INLINE Value add_decay(Value grad, Real decay, Value param) {
  return decay != 0 ? grad + decay * param : grad;
}

/// Flushes tiny values to zero, since arithmetic on subnormals is slow. A formula passes each new
/// value of its state through this. Without `Flushes`, it changes nothing.
template <bool Flushes>
struct Flush {
  /// Returns zero for a subnormal.
  template <class Value>
  FUSEDSTEP_INLINE Value operator()(Value x) const {
    return Flushes ? flush_subnormal(x) : x;
  }

  /// Returns zero for a magnitude below `threshold`.
  template <class Value, class Real>
  FUSEDSTEP_INLINE Value operator()(Value x, Real threshold) const {
    if constexpr (Flushes) return abs(x) < threshold ? Value{} : x;
    return x;
  }

  /// Returns zero for an `x` below `threshold`. It saves the `abs`, so `x` must not be negative.
  template <class Value, class Real>
  FUSEDSTEP_INLINE Value nonnegative(Value x, Real threshold) const {
    if constexpr (Flushes) return x < threshold ? Value{} : x;
    return x;
  }
};

/// Returns the threshold of `Flush` for a rule that divides by sqrt(v) + eps. With a usual eps, a
/// subnormal v changes nothing, and is flushed. With a tiny eps, sqrt(v) matters in the divisor,
/// and the step would be far too large without it, so the threshold is 0.
template <class Real>
FUSEDSTEP_INLINE Real flush_threshold(const RuleSettings& s) {
  constexpr double tiny_eps = sizeof(Real) == sizeof(float) ? 1e-11 : 1e-137;
  return s.eps < tiny_eps ? Real{0} : min_normal(Real{0});
}

/// Whether each tensor's learning rate is multiplied by norm(weights) / norm(direction).
/// A formula declares it, since nvcc takes a test for the address of `direction` to be false.
template <class Formula>
concept HasTrustRatio = requires { typename Formula::WithTrustRatio; };

/// The weights of an exponential moving average: average = old_weight * average + new_weight * x.
template <class Real>
struct MovingAverage {
  Real old_weight, new_weight;

  FUSEDSTEP_INLINE static MovingAverage of(double beta) {
    return {.old_weight = static_cast<Real>(beta), .new_weight = static_cast<Real>(1 - beta)};
  }

  template <class Value>
  FUSEDSTEP_INLINE Value blend(Value average, Value x) const {
    return old_weight * average + new_weight * x;
  }
  template <class Value>
  FUSEDSTEP_INLINE Value blend_square(Value average, Value x) const {
    return old_weight * average + new_weight * x * x;
  }
};

/// Returns 1 - beta^step, by which a moving average that began at zero is divided. The formulas
/// call it c1 for beta1, and c2 for beta2.
FUSEDSTEP_INLINE double bias_correction(const RuleSettings& s, double beta, std::int64_t step) {
  return s.bias_correction ? 1 - power(beta, step) : 1;
}

}  // namespace fusedstep::detail
