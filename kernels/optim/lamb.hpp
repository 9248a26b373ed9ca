#pragma once

#include <fusedstep/kernels/optim/rule.hpp>

namespace fusedstep::detail {

/// Adam's direction, at a rate that the step scales by norm(weights) / norm(direction).
template <class Real>
struct LambFormula {
  static constexpr StateList states{2, {{"exp_avg", false}, {"exp_avg_sq", true}}};

  Real lr, decay;
  Average<Real> first, second;
  Real mean_scale;  // 1 / c1
  Real root_scale;  // 1 / sqrt(c2)
  Real eps, least;

  template <class Keep, class Value>
  FUSEDSTEP_INLINE Value direction(Keep keep, Value grad, Value param, Value& mean,
                                   Value& square) const {
    mean = keep(first.blend(mean, grad), least);
    square = keep.square(second.blend_square(square, grad), least);
    return add_decay(mean_scale * mean / (sqrt(square) * root_scale + eps), decay, param);
  }

  template <class Keep, class Value>
  FUSEDSTEP_INLINE void operator()(Keep keep, Value grad, Value& param, Value& mean,
                                   Value& square) const {
    param -= lr * direction(keep, grad, param, mean, square);
  }
};

struct LambRule {
  static constexpr const char* name = "lamb";

  static RuleOptions defaults() {
    return {.lr = 1e-3,
            .beta1 = 0.9,
            .beta2 = 0.999,
            .eps = 1e-6,
            .weight_decay = 0.01,
            .maximize = false,
            .bias_correction = true};
  }

  template <class Real>
  FUSEDSTEP_INLINE static LambFormula<Real> prepare(const RuleSettings& s, std::int64_t step) {
    return {static_cast<Real>(s.lr),
            static_cast<Real>(s.weight_decay),
            Average<Real>::of(s.beta1),
            Average<Real>::of(s.beta2),
            static_cast<Real>(1 / correction(s, s.beta1, step)),
            static_cast<Real>(1 / sqrt(correction(s, s.beta2, step))),
            static_cast<Real>(s.eps),
            least_kept<Real>(s)};
  }
};

}  // namespace fusedstep::detail
