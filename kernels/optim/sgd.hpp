#pragma once

#include <cstdint>

#include <fusedstep/kernels/core/scalar.hpp>
#include <fusedstep/kernels/optim/settings.hpp>

namespace fusedstep::detail {

/// Plain gradient descent.
struct SgdRule {
  static constexpr const char* name = "sgd";
  static constexpr int states = 0;

  static RuleOptions defaults() { return {.lr = 1e-3, .weight_decay = 0.0}; }

  float lr, decay;

  FUSEDSTEP_INLINE static SgdRule prepare(const RuleSettings& s, std::int64_t /*step*/) {
    return {static_cast<float>(s.lr), static_cast<float>(s.weight_decay)};
  }

  FUSEDSTEP_INLINE void operator()(float grad, float& param) const {
    param -= lr * add_decay(grad, decay, param);
  }
};

}  // namespace fusedstep::detail
