#pragma once

#include <fusedstep/kernels/optim/rule.hpp>

namespace fusedstep::detail {

/// Whether weight decay joins the gradient (Adam) or shrinks the weight directly (AdamW).
enum class Decay : std::uint8_t { coupled, decoupled };

template <class Real, Decay Mode, bool Amsgrad>
struct AdamFormula {
  static constexpr StateList states{
      Amsgrad ? 3 : 2, {{"exp_avg", false}, {"exp_avg_sq", true}, {"max_exp_avg_sq", true}}};

  Real decay;  // weight_decay if coupled, else 1 - lr * weight_decay
  Average<Real> first, second;
  Real rate;        // lr / c1
  Real root_scale;  // 1 / sqrt(c2)
  Real eps, least;

  template <class Keep, class Value, class... Peak>
  FUSEDSTEP_INLINE void operator()(Keep keep, Value grad, Value& param, Value& mean, Value& square,
                                   Peak&... peak) const {
    if constexpr (Mode == Decay::coupled) {
      grad = add_decay(grad, decay, param);
    } else {
      param *= decay;
    }
    mean = keep(first.blend(mean, grad), least);
    square = keep.square(second.blend_square(square, grad), least);
    Value spread = square;
    ((spread = peak = max(peak, square)), ...);
    param -= rate * mean / (sqrt(spread) * root_scale + eps);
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
  static bool suits(const RuleSettings& s) { return s.amsgrad == Amsgrad; }

  template <class Real>
  FUSEDSTEP_INLINE static AdamFormula<Real, Mode, Amsgrad> prepare(const RuleSettings& s,
                                                                   std::int64_t step) {
    return {static_cast<Real>(coupled ? s.weight_decay : 1 - s.lr * s.weight_decay),
            Average<Real>::of(s.beta1),
            Average<Real>::of(s.beta2),
            static_cast<Real>(s.lr / correction(s, s.beta1, step)),
            static_cast<Real>(1 / sqrt(correction(s, s.beta2, step))),
            static_cast<Real>(s.eps),
            least_kept<Real>(s)};
  }
};

}  // namespace fusedstep::detail
