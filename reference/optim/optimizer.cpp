#include <map>

#include <fusedstep/reference/optim/optimizer.hpp>

namespace fusedstep::reference {

bool optimizer_step(std::string_view rule, std::vector<Parameter>& parameters,
                    const Gradients& gradients, bool guard) {
  static const std::map<std::string_view, void (*)(Parameter&, const Values&)> rules{
      {"adam", adam}, {"adamw", adamw}, {"sgd", sgd}};

  if (guard && !all_within(gradients, std::numeric_limits<float>::max())) return false;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (const std::optional<Values>& gradient = gradients[i]) {
      ++parameters[i].steps;
      rules.at(rule)(parameters[i], *gradient);
    }
  }
  return true;
}

}  // namespace fusedstep::reference
