#include <fusedstep/reference/optim/optimizer.hpp>

namespace fusedstep::reference {
namespace {

/// 1 - beta^t. The power is the product of beta^(2^k) over the set bits k of t, from the lowest.
double correction(double beta, std::int64_t t) {
  double product = 1;
  for (double factor = beta; t != 0; t /= 2, factor = factor * factor) {
    if (t % 2 == 1) product = product * factor;
  }
  return 1 - product;
}

void adam_with_decay(Parameter& parameter, const Values& gradient, float decay) {
  const RuleSettings& s = parameter.settings;
  const auto beta1 = static_cast<float>(s.beta1);
  const auto beta2 = static_cast<float>(s.beta2);
  const auto rest1 = static_cast<float>(1 - s.beta1);
  const auto rest2 = static_cast<float>(1 - s.beta2);
  const auto eps = static_cast<float>(s.eps);
  const auto lr_over_c1 = static_cast<float>(s.lr / correction(s.beta1, parameter.steps));
  const auto over_root_c2 = static_cast<float>(1 / std::sqrt(correction(s.beta2, parameter.steps)));

  if (parameter.state.empty()) parameter.state.assign(2, Values(gradient.size()));
  for (std::size_t i = 0; i < gradient.size(); ++i) {
    float& p = parameter.weights[i];
    float& m = parameter.state[0][i];
    float& v = parameter.state[1][i];
    float g = gradient[i];
    if (decay != 0) g = g + decay * p;
    m = without_subnormal(beta1 * m + rest1 * g);
    v = without_subnormal(beta2 * v + (rest2 * g) * g);
    p = p - (lr_over_c1 * m) / (std::sqrt(v) * over_root_c2 + eps);
  }
}

}  // namespace

void adam(Parameter& parameter, const Values& gradient) {
  adam_with_decay(parameter, gradient, static_cast<float>(parameter.settings.weight_decay));
}

void adamw(Parameter& parameter, const Values& gradient) {
  const auto shrink =
      static_cast<float>(1 - parameter.settings.lr * parameter.settings.weight_decay);
  for (float& p : parameter.weights) p = p * shrink;
  adam_with_decay(parameter, gradient, 0);
}

}  // namespace fusedstep::reference
