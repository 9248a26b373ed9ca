#pragma once

#include <fusedstep/kernels/optim/rule.hpp>

namespace fusedstep::detail {

/// Lion moves every weight by lr, against the sign of its blended momentum.
template <class Real>
struct LionFormula {
  static constexpr StateList states{1, {{"exp_avg", false}}};

  Real lr;
  Real shrink;  // 1 - lr * weight_decay
  Average<Real> first, second;

  template <class Keep, class Value>
  FUSEDSTEP_INLINE void operator()(Keep keep, Value grad, Value& param, Value& mean) const {
    const Value blend = first.blend(mean, grad);
    const Value rising = blend > 0 ? splat<Value>(lr) : Value{};
    const Value falling = blend < 0 ? splat<Value>(lr) : Value{};
    param = param * shrink - (rising - falling);
    mean = keep(second.blend(mean, grad));
  }
};

struct LionRule {
  static constexpr const char* name = "lion";

  static RuleOptions defaults() {
    return {.lr = 1e-4, .beta1 = 0.9, .beta2 = 0.99, .weight_decay = 0.0, .maximize = false};
  }

  template <class Real>
  FUSEDSTEP_INLINE static LionFormula<Real> prepare(const RuleSettings& s, std::int64_t /*step*/) {
    return {static_cast<Real>(s.lr), static_cast<Real>(1 - s.lr * s.weight_decay),
            Average<Real>::of(s.beta1), Average<Real>::of(s.beta2)};
  }
};

}  // namespace fusedstep::detail
