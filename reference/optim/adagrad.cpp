#include <fusedstep/reference/optim/rules.hpp>

namespace fusedstep::reference {
namespace {

template <class Real>
void adagrad(const Update<Real>& update) {
  const RuleSettings& s = update.settings;
  const auto rate = static_cast<Real>(s.lr / (1 + static_cast<double>(update.t - 1) * s.lr_decay));
  const auto decay = static_cast<Real>(s.weight_decay);
  const auto eps = static_cast<Real>(s.eps);
  std::vector<Real>& sum = update.next_state(StateKind::square);

  for (std::size_t i = 0; i < update.weights.size(); ++i) {
    Real& p = update.weights[i];
    Real g = update.gradient[i];
    if (decay != 0) g = g + decay * p;
    sum[i] = update.flushed_unless_tiny_eps(sum[i] + g * g);
    p = p - (rate * g) / (std::sqrt(sum[i]) + eps);
  }
}

const Registration<RuleTwin> adagrad_twin("adagrad", {adagrad<float>, adagrad<double>});

}  // namespace
}  // namespace fusedstep::reference
