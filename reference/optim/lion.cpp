#include <fusedstep/reference/optim/rules.hpp>

namespace fusedstep::reference {
namespace {

template <class Real>
void lion(const Update<Real>& update) {
  const RuleSettings& s = update.settings;
  const auto lr = static_cast<Real>(s.lr);
  const auto shrink = static_cast<Real>(1 - s.lr * s.weight_decay);
  std::vector<Real>& m = update.next_state(StateKind::mean);

  for (std::size_t i = 0; i < update.weights.size(); ++i) {
    Real& p = update.weights[i];
    const Real g = update.gradient[i];
    const Real blend = static_cast<Real>(s.beta1) * m[i] + static_cast<Real>(1 - s.beta1) * g;
    p = p * shrink;
    if (lr != 0 && (blend > 0 || blend < 0)) p = p - std::copysign(lr, blend);
    m[i] = update.flushed(static_cast<Real>(s.beta2) * m[i] + static_cast<Real>(1 - s.beta2) * g);
  }
}

const Registration<RuleTwin> lion_twin("lion", {lion<float>, lion<double>});

}  // namespace
}  // namespace fusedstep::reference
