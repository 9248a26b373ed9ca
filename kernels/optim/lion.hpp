#pragma once

#include <fusedstep/kernels/optim/rule.hpp>

namespace fusedstep::detail {

/// Lion (Chen et al., "Symbolic Discovery of Optimization Algorithms", 2023) moves every weight by
/// `lr`, against the sign of a blend of its momentum and its gradient.
template <class Real>
struct LionFormula {
  static constexpr StateList states{1, {{.name = "exp_avg", .is_square = false}}};

  Real lr;
  Real shrink;  // 1 - lr * weight_decay
  MovingAverage<Real> first, second;

  template <class Flush, class Value>
  FUSEDSTEP_INLINE void operator()(Flush flush, Value grad, Value& param, Value& exp_avg) const {
    const Value blend = first.blend(exp_avg, grad);
    const Value rising = blend > 0 ? splat<Value>(lr) : Value{};
    const Value falling = blend < 0 ? splat<Value>(lr) : Value{};
    param = param * shrink - (rising - falling);
    exp_avg = flush(second.blend(exp_avg, grad));
  }
};

struct LionRule {
  static constexpr const char* name = "lion";

  static RuleOptions defaults() {
    return {.lr = 1e-4, .beta1 = 0.9, .beta2 = 0.99, .weight_decay = 0.0, .maximize = false};
  }

  template <class Real>
  FUSEDSTEP_INLINE static LionFormula<Real> prepare(const RuleSettings& s, std::int64_t /*step*/) {
    return {.lr = static_cast<Real>(s.lr),
            .shrink = static_cast<Real>(1 - s.lr * s.weight_decay),
            .first = MovingAverage<Real>::of(s.beta1),
            .second = MovingAverage<Real>::of(s.beta2)};
  }
};

}  // namespace fusedstep::detail
