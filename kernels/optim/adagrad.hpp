#pragma once

#include <fusedstep/kernels/optim/rule.hpp>

namespace fusedstep::detail {

/// Adagrad (Duchi et al., "Adaptive Subgradient Methods for Online Learning and Stochastic
/// Optimization", 2011) divides each gradient by the square root of the sum of its squares so far.
template <class Real>
struct AdagradFormula {
  static constexpr StateList states{1, {{.name = "sum", .is_square = true}}};

  Real decay;
  Real step_size;  // lr / (1 + (t - 1) * lr_decay)
  Real eps, threshold;

  template <class Flush, class Value>
  FUSEDSTEP_INLINE void operator()(Flush flush, Value grad, Value& param, Value& sum) const {
    grad = add_decay(grad, decay, param);
    sum = flush.nonnegative(sum + grad * grad, threshold);
    param -= step_size * grad / (sqrt(sum) + eps);
  }
};

struct AdagradRule {
  static constexpr const char* name = "adagrad";

  static RuleOptions defaults() {
    return {.lr = 1e-2, .eps = 1e-10, .weight_decay = 0.0, .lr_decay = 0.0, .maximize = false};
  }

  template <class Real>
  FUSEDSTEP_INLINE static AdagradFormula<Real> prepare(const RuleSettings& s, std::int64_t step) {
    return {.decay = static_cast<Real>(s.weight_decay),
            .step_size = static_cast<Real>(s.lr / (1 + static_cast<double>(step - 1) * s.lr_decay)),
            .eps = static_cast<Real>(s.eps),
            .threshold = flush_threshold<Real>(s)};
  }
};

}  // namespace fusedstep::detail
