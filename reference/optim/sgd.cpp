#include <fusedstep/reference/optim/optimizer.hpp>

namespace fusedstep::reference {

void sgd(Parameter& parameter, const Values& gradient) {
  const auto lr = static_cast<float>(parameter.settings.lr);
  const auto decay = static_cast<float>(parameter.settings.weight_decay);
  for (std::size_t i = 0; i < gradient.size(); ++i) {
    float& p = parameter.weights[i];
    float g = gradient[i];
    if (decay != 0) g = g + decay * p;
    p = p - lr * g;
  }
}

}  // namespace fusedstep::reference
