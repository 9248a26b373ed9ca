#include <fusedstep/reference/optim/rules.hpp>

namespace fusedstep::reference {
namespace {

template <class Real>
void adam_with_decay(const Update<Real>& update, Real decay) {
  const RuleSettings& s = update.settings;
  const auto eps = static_cast<Real>(s.eps);
  const auto lr_over_c1 = static_cast<Real>(s.lr / correction(s, s.beta1, update.t));
  const auto inverse_sqrt_c2 = static_cast<Real>(1 / std::sqrt(correction(s, s.beta2, update.t)));
  std::vector<Real>& m = update.next_state(StateKind::mean);
  std::vector<Real>& v = update.next_state(StateKind::square);
  std::vector<Real>& max_v = s.amsgrad ? update.next_state(StateKind::square) : v;

  for (std::size_t i = 0; i < update.weights.size(); ++i) {
    Real& p = update.weights[i];
    Real g = update.gradient[i];
    if (decay != 0) g = g + decay * p;
    update_moments(update, g, m[i], v[i]);
    max_v[i] = max_v[i] > v[i] ? max_v[i] : v[i];
    p = p - (lr_over_c1 * m[i]) / (std::sqrt(max_v[i]) * inverse_sqrt_c2 + eps);
  }
}

template <class Real>
void adam(const Update<Real>& update) {
  adam_with_decay(update, static_cast<Real>(update.settings.weight_decay));
}

template <class Real>
void adamw(const Update<Real>& update) {
  const auto shrink = static_cast<Real>(1 - update.settings.lr * update.settings.weight_decay);
  for (Real& p : update.weights) p = p * shrink;
  adam_with_decay(update, Real{0});
}

const Registration<RuleTwin> adam_twin("adam", {adam<float>, adam<double>});
const Registration<RuleTwin> adamw_twin("adamw", {adamw<float>, adamw<double>});

}  // namespace
}  // namespace fusedstep::reference
