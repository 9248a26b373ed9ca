#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include <fusedstep/kernels/optim/settings.hpp>
#include <fusedstep/reference/values.hpp>

namespace fusedstep::reference {

/// One tensor, with all that an optimizer keeps for it.
struct Parameter {
  Values weights;
  RuleSettings settings;
  std::vector<Values> state = {};  ///< Created by the first step.
  std::int64_t steps = 0;
};

// Each rule takes one step, which `parameter.steps` already counts.
void adam(Parameter& parameter, const Values& gradient);
void adamw(Parameter& parameter, const Values& gradient);
void sgd(Parameter& parameter, const Values& gradient);

/// Updates the parameters that have a gradient. Returns false if the guard skips the step.
bool optimizer_step(std::string_view rule, std::vector<Parameter>& parameters,
                    const Gradients& gradients, bool guard);

}  // namespace fusedstep::reference
