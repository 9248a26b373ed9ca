#pragma once

#include <fusedstep/kernels/optim/rule.hpp>

namespace fusedstep::detail {

/// Stochastic gradient descent as in `torch.optim.SGD`. Its Nesterov momentum follows Sutskever et
/// al., "On the Importance of Initialization and Momentum in Deep Learning", 2013.
template <class Real, bool Momentum>
struct SgdFormula {
  static constexpr StateList states{Momentum ? 1 : 0,
                                    {{.name = "momentum_buffer", .is_square = false}}};

  Real lr, decay;
  MovingAverage<Real> velocity;  // momentum and 1 - dampening
  bool first_step, nesterov;

  /// Updates a weight without momentum.
  template <class Flush, class Value>
  FUSEDSTEP_INLINE void operator()(Flush /*flush*/, Value grad, Value& param) const {
    param -= lr * add_decay(grad, decay, param);
  }

  /// Updates a weight with momentum. The first step's gradient starts the buffer, without
  /// dampening.
  template <class Flush, class Value>
  FUSEDSTEP_INLINE void operator()(Flush flush, Value grad, Value& param, Value& buffer) const {
    grad = add_decay(grad, decay, param);
    buffer = flush(first_step ? grad : velocity.blend(buffer, grad));
    param -= lr * (nesterov ? grad + velocity.old_weight * buffer : buffer);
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
  static bool applies_to(const RuleSettings& s) { return (s.momentum != 0) == Momentum; }

  template <class Real>
  FUSEDSTEP_INLINE static SgdFormula<Real, Momentum> prepare(const RuleSettings& s,
                                                             std::int64_t step) {
    return {.lr = static_cast<Real>(s.lr),
            .decay = static_cast<Real>(s.weight_decay),
            .velocity = {.old_weight = static_cast<Real>(s.momentum),
                         .new_weight = static_cast<Real>(1 - s.dampening)},
            .first_step = step == 1,
            .nesterov = s.nesterov};
  }
};

}  // namespace fusedstep::detail
