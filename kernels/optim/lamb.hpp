#pragma once

#include <fusedstep/kernels/optim/rule.hpp>

namespace fusedstep::detail {

/// LAMB (You et al., "Large Batch Optimization for Deep Learning", 2020) moves in Adam's direction.
/// The step multiplies each tensor's `lr` by the trust ratio norm(weights) / norm(direction).
template <class Real>
struct LambFormula {
  using WithTrustRatio = void;
  static constexpr StateList states{
      2, {{.name = "exp_avg", .is_square = false}, {.name = "exp_avg_sq", .is_square = true}}};

  Real lr, decay;
  MovingAverage<Real> first, second;
  Real inverse_c1;       // 1 / c1
  Real inverse_sqrt_c2;  // 1 / sqrt(c2)
  Real eps, threshold;

  /// Updates the moments, and returns the direction with the weight decay added.
  template <class Flush, class Value>
  FUSEDSTEP_INLINE Value direction(Flush flush, Value grad, Value param, Value& exp_avg,
                                   Value& exp_avg_sq) const {
    exp_avg = flush(first.blend(exp_avg, grad), threshold);
    exp_avg_sq = flush.nonnegative(second.blend_square(exp_avg_sq, grad), threshold);
    return add_decay(inverse_c1 * exp_avg / (sqrt(exp_avg_sq) * inverse_sqrt_c2 + eps), decay,
                     param);
  }

  template <class Flush, class Value>
  FUSEDSTEP_INLINE void operator()(Flush flush, Value grad, Value& param, Value& exp_avg,
                                   Value& exp_avg_sq) const {
    param -= lr * direction(flush, grad, param, exp_avg, exp_avg_sq);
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
    return {.lr = static_cast<Real>(s.lr),
            .decay = static_cast<Real>(s.weight_decay),
            .first = MovingAverage<Real>::of(s.beta1),
            .second = MovingAverage<Real>::of(s.beta2),
            .inverse_c1 = static_cast<Real>(1 / bias_correction(s, s.beta1, step)),
            .inverse_sqrt_c2 = static_cast<Real>(1 / sqrt(bias_correction(s, s.beta2, step))),
            .eps = static_cast<Real>(s.eps),
            .threshold = flush_threshold<Real>(s)};
  }
};

}  // namespace fusedstep::detail
