#include <fusedstep/reference/optim/rules.hpp>

namespace fusedstep::reference {
namespace {

template <class Real>
void lamb(const Update<Real>& update) {
  const RuleSettings& s = update.settings;
  const auto decay = static_cast<Real>(s.weight_decay);
  const auto eps = static_cast<Real>(s.eps);
  const auto inverse_c1 = static_cast<Real>(1 / correction(s, s.beta1, update.t));
  const auto inverse_sqrt_c2 = static_cast<Real>(1 / std::sqrt(correction(s, s.beta2, update.t)));
  std::vector<Real>& p = update.weights;
  std::vector<Real>& m = update.next_state(StateKind::mean);
  std::vector<Real>& v = update.next_state(StateKind::square);

  std::vector<Real> u(p.size());
  for (std::size_t i = 0; i < p.size(); ++i) {
    update_moments(update, update.gradient[i], m[i], v[i]);
    u[i] = (inverse_c1 * m[i]) / (std::sqrt(v[i]) * inverse_sqrt_c2 + eps);
    if (decay != 0) u[i] = u[i] + decay * p[i];
  }
  const double norm_p = update.norm(p);
  const double norm_u = update.norm(u);
  const double ratio = norm_p == 0 || norm_u == 0 ? 1 : norm_p / norm_u;
  const auto rate = static_cast<Real>(s.lr * ratio);
  for (std::size_t i = 0; i < p.size(); ++i) p[i] = p[i] - rate * u[i];
}

const Registration<RuleTwin> lamb_twin("lamb", {lamb<float>, lamb<double>});

}  // namespace
}  // namespace fusedstep::reference
