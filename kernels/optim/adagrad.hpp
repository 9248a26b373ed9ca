#pragma once

#include <fusedstep/kernels/optim/rule.hpp>

namespace fusedstep::detail {

template <class Real>
struct AdagradFormula {
  static constexpr StateList states{1, {{"sum", true}}};

  Real decay;
  Real rate;  // lr / (1 + (t - 1) * lr_decay)
  Real eps, least;

  template <class Keep, class Value>
  FUSEDSTEP_INLINE void operator()(Keep keep, Value grad, Value& param, Value& sum) const {
    grad = add_decay(grad, decay, param);
    sum = keep.square(sum + grad * grad, least);
    param -= rate * grad / (sqrt(sum) + eps);
  }
};

struct AdagradRule {
  static constexpr const char* name = "adagrad";

  static RuleOptions defaults() {
    return {.lr = 1e-2, .eps = 1e-10, .weight_decay = 0.0, .lr_decay = 0.0, .maximize = false};
  }

  template <class Real>
  FUSEDSTEP_INLINE static AdagradFormula<Real> prepare(const RuleSettings& s, std::int64_t step) {
    return {static_cast<Real>(s.weight_decay),
            static_cast<Real>(s.lr / (1 + static_cast<double>(step - 1) * s.lr_decay)),
            static_cast<Real>(s.eps), least_kept<Real>(s)};
  }
};

}  // namespace fusedstep::detail
