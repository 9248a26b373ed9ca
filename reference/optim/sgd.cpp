#include <fusedstep/reference/optim/rules.hpp>

namespace fusedstep::reference {
namespace {

template <class Real>
void sgd(const Update<Real>& update) {
  const RuleSettings& s = update.settings;
  const auto lr = static_cast<Real>(s.lr);
  const auto decay = static_cast<Real>(s.weight_decay);
  const auto momentum = static_cast<Real>(s.momentum);
  const auto undamped = static_cast<Real>(1 - s.dampening);
  std::vector<Real>* buffer = s.momentum != 0 ? &update.next_state(StateKind::mean) : nullptr;

  for (std::size_t i = 0; i < update.weights.size(); ++i) {
    Real& p = update.weights[i];
    Real g = update.gradient[i];
    if (decay != 0) g = g + decay * p;
    if (buffer != nullptr) {
      Real& b = (*buffer)[i];
      b = update.flushed(update.t == 1 ? g : momentum * b + undamped * g);
      g = s.nesterov ? g + momentum * b : b;
    }
    p = p - lr * g;
  }
}

const Registration<RuleTwin> sgd_twin("sgd", {sgd<float>, sgd<double>});

}  // namespace
}  // namespace fusedstep::reference
