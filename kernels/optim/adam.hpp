#pragma once

#include <cstdint>

#include <fusedstep/kernels/core/scalar.hpp>
#include <fusedstep/kernels/optim/settings.hpp>

namespace fusedstep::detail {

/// Whether weight decay joins the gradient (Adam) or shrinks the weight directly (AdamW).
enum class Decay : std::uint8_t { coupled, decoupled };

template <Decay Mode>
struct AdamRule {
  static constexpr const char* name = Mode == Decay::coupled ? "adam" : "adamw";
  static constexpr int states = 2;

  static RuleOptions defaults() {
    return {.lr = 1e-3,
            .beta1 = 0.9,
            .beta2 = 0.999,
            .eps = 1e-8,
            .weight_decay = Mode == Decay::coupled ? 0.0 : 0.01};
  }

  float decay;  // weight_decay if coupled, else 1 - lr * weight_decay
  float beta1, weight1, beta2, weight2;
  float rate;        // lr / c1
  float root_scale;  // 1 / sqrt(c2)
  float eps;

  FUSEDSTEP_INLINE static AdamRule prepare(const RuleSettings& s, std::int64_t step) {
    return {static_cast<float>(Mode == Decay::coupled ? s.weight_decay : 1 - s.lr * s.weight_decay),
            static_cast<float>(s.beta1),
            static_cast<float>(1 - s.beta1),
            static_cast<float>(s.beta2),
            static_cast<float>(1 - s.beta2),
            static_cast<float>(s.lr / (1 - power(s.beta1, step))),
            static_cast<float>(1 / __builtin_sqrt(1 - power(s.beta2, step))),
            static_cast<float>(s.eps)};
  }

  FUSEDSTEP_INLINE void operator()(float grad, float& param, float& mean, float& square) const {
    if constexpr (Mode == Decay::coupled) {
      grad = add_decay(grad, decay, param);
    } else {
      param *= decay;
    }
    mean = flush_subnormal(beta1 * mean + weight1 * grad);
    square = flush_subnormal(beta2 * square + weight2 * grad * grad);
    param -= rate * mean / (__builtin_sqrtf(square) * root_scale + eps);
  }
};

}  // namespace fusedstep::detail
