#pragma once

#include <fusedstep/kernels/optim/rule.hpp>

namespace fusedstep::detail {

template <class Real, bool Momentum>
struct SgdFormula {
  static constexpr StateList states{Momentum ? 1 : 0, {{"momentum_buffer", false}}};

  Real lr, decay;
  Average<Real> velocity;  // momentum and 1 - dampening
  bool first_step, nesterov;

  template <class Keep, class Value>
  FUSEDSTEP_INLINE void operator()(Keep /*keep*/, Value grad, Value& param) const {
    param -= lr * add_decay(grad, decay, param);
  }

  template <class Keep, class Value>
  FUSEDSTEP_INLINE void operator()(Keep keep, Value grad, Value& param, Value& buffer) const {
    grad = add_decay(grad, decay, param);
    buffer = keep(first_step ? grad : velocity.blend(buffer, grad));
    param -= lr * (nesterov ? grad + velocity.stay * buffer : buffer);
  }
};

template <bool Momentum>
struct SgdRule {
  static constexpr const char* name = "sgd";

  static RuleOptions defaults() {
    return {.lr = 1e-3,
            .weight_decay = 0.0,
            .momentum = 0.0,
            .dampening = 0.0,
            .nesterov = false,
            .maximize = false};
  }
  static bool suits(const RuleSettings& s) { return (s.momentum != 0) == Momentum; }

  template <class Real>
  FUSEDSTEP_INLINE static SgdFormula<Real, Momentum> prepare(const RuleSettings& s,
                                                             std::int64_t step) {
    return {static_cast<Real>(s.lr),
            static_cast<Real>(s.weight_decay),
            {static_cast<Real>(s.momentum), static_cast<Real>(1 - s.dampening)},
            step == 1,
            s.nesterov};
  }
};

}  // namespace fusedstep::detail
