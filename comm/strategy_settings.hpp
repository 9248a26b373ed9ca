#pragma once

#include <fusedstep/comm/strategy.hpp>
#include <fusedstep/kernels/core/state_dict.hpp>

namespace fusedstep::detail {

/// Adds the settings that the result depends on, of a strategy whose defaults are filled in.
void add_strategy_settings(StateDict& state, const Strategy& strategy);

}  // namespace fusedstep::detail
