#pragma once

#include <fusedstep/kernels/optim/rule.hpp>

namespace fusedstep::detail {

/// Says whether weight decay is added to the gradient (Adam) or shrinks the weight directly
/// (AdamW).
enum class Decay : std::uint8_t { coupled, decoupled };

/// Adam (Kingma and Ba, "Adam: A Method for Stochastic Optimization", 2015), with the variants
/// AdamW (Loshchilov and Hutter, "Decoupled Weight Decay Regularization", 2019) and AMSGrad (Reddi
/// et al., "On the Convergence of Adam and Beyond", 2018).
template <class Real, Decay Mode, bool Amsgrad>
struct AdamFormula {
  static constexpr StateList states{Amsgrad ? 3 : 2,
                                    {{.name = "exp_avg", .is_square = false},
                                     {.name = "exp_avg_sq", .is_square = true},
                                     {.name = "max_exp_avg_sq", .is_square = true}}};

  Real decay;  // weight_decay if coupled, else 1 - lr * weight_decay
  MovingAverage<Real> first, second;
  Real step_size;        // lr / c1
  Real inverse_sqrt_c2;  // 1 / sqrt(c2)
  Real eps, threshold;

  template <class Flush, class Value, class... Max>
  FUSEDSTEP_INLINE void operator()(Flush flush, Value grad, Value& param, Value& exp_avg,
                                   Value& exp_avg_sq, Max&... max_exp_avg_sq) const {
    if constexpr (Mode == Decay::coupled) {
      grad = add_decay(grad, decay, param);
    } else {
      param *= decay;
    }
    exp_avg = flush(first.blend(exp_avg, grad), threshold);
    exp_avg_sq = flush.nonnegative(second.blend_square(exp_avg_sq, grad), threshold);
    // AMSGrad divides by the largest second moment so far. Without it, the pack is empty.
    Value second_moment = exp_avg_sq;
    ((second_moment = max_exp_avg_sq = max(max_exp_avg_sq, exp_avg_sq)), ...);
    param -= step_size * exp_avg / (sqrt(second_moment) * inverse_sqrt_c2 + eps);
  }
};

template <Decay Mode, bool Amsgrad>
struct AdamRule {
  static constexpr bool coupled = Mode == Decay::coupled;
  static constexpr const char* name = coupled ? "adam" : "adamw";

  static RuleOptions defaults() {
    return {.lr = 1e-3,
            .beta1 = 0.9,
            .beta2 = 0.999,
            .eps = 1e-8,
            .weight_decay = coupled ? 0.0 : 0.01,
            .amsgrad = false,
            .maximize = false,
            .bias_correction = true};
  }
  static bool applies_to(const RuleSettings& s) { return s.amsgrad == Amsgrad; }

  template <class Real>
  FUSEDSTEP_INLINE static AdamFormula<Real, Mode, Amsgrad> prepare(const RuleSettings& s,
                                                                   std::int64_t step) {
    return {.decay = static_cast<Real>(coupled ? s.weight_decay : 1 - s.lr * s.weight_decay),
            .first = MovingAverage<Real>::of(s.beta1),
            .second = MovingAverage<Real>::of(s.beta2),
            .step_size = static_cast<Real>(s.lr / bias_correction(s, s.beta1, step)),
            .inverse_sqrt_c2 = static_cast<Real>(1 / sqrt(bias_correction(s, s.beta2, step))),
            .eps = static_cast<Real>(s.eps),
            .threshold = flush_threshold<Real>(s)};
  }
};

}  // namespace fusedstep::detail
