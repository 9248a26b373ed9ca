#pragma once

#include <cstdint>

#include <fusedstep/kernels/core/lanewise.hpp>
#include <fusedstep/kernels/optim/settings.hpp>

// A rule has a `name`, its `defaults()`, and a `prepare<Real>` that forms one step's scalars and
// returns them as a formula. Where settings decide how much state there is, several rules share a
// name, and `suits` says which one applies.
//
// A formula lists its `states`, and its call operator updates one weight and its state, or a vector
// of them. One that also has a `direction` gets its rate scaled for each tensor, as LAMB does.
namespace fusedstep::detail {

/// One array of a formula's state.
struct StateInfo {
  const char* name;
  bool is_square;  ///< Of the order of a gradient's square, and so never negative.
};

inline constexpr int max_states = 3;

struct StateList {
  int count;
  StateInfo state[max_states];
};

/// Coupled weight decay. None is added at all for a decay of 0, so an infinite weight stays one.
template <class Value, class Real>
FUSEDSTEP_INLINE Value add_decay(Value grad, Real decay, Value param) {
  return decay != 0 ? grad + decay * param : grad;
}

/// What a formula passes each new value of its state through: one below `least` in magnitude
/// becomes zero. 8-bit state has no subnormals anyway.
template <bool Flushes>
struct Keep {
  template <class Value>
  FUSEDSTEP_INLINE Value operator()(Value x) const {
    return Flushes ? flush_subnormal(x) : x;
  }
  template <class Value, class Real>
  FUSEDSTEP_INLINE Value operator()(Value x, Real least) const {
    if constexpr (Flushes) return abs(x) < least ? Value{} : x;
    return x;
  }
  /// The same, a little faster, for a value that is not negative.
  template <class Value, class Real>
  FUSEDSTEP_INLINE Value square(Value x, Real least) const {
    if constexpr (Flushes) return x < least ? Value{} : x;
    return x;
  }
};

/// The least value that a rule keeps in its state if it divides by sqrt(square) + eps. Subnormals
/// are slow, and dropping them changes nothing beside a usual eps. Beside a tiny one their roots
/// count, and the step would be far too large without them.
template <class Real>
FUSEDSTEP_INLINE Real least_kept(const RuleSettings& s) {
  constexpr double tiny_eps = sizeof(Real) == sizeof(float) ? 1e-11 : 1e-137;
  return s.eps < tiny_eps ? Real{0} : least_normal(Real{0});
}

template <class Formula>
concept ScaledByTensor = requires { &Formula::template direction<Keep<true>, float>; };

/// A moving average.
template <class Real>
struct Average {
  Real stay, take;

  FUSEDSTEP_INLINE static Average of(double beta) {
    return {static_cast<Real>(beta), static_cast<Real>(1 - beta)};
  }

  template <class Value>
  FUSEDSTEP_INLINE Value blend(Value mean, Value x) const {
    return stay * mean + take * x;
  }
  template <class Value>
  FUSEDSTEP_INLINE Value blend_square(Value mean, Value x) const {
    return stay * mean + take * x * x;
  }
};

/// What a moving average that began at zero is divided by.
FUSEDSTEP_INLINE double correction(const RuleSettings& s, double beta, std::int64_t step) {
  return s.bias_correction ? 1 - power(beta, step) : 1;
}

}  // namespace fusedstep::detail
