#pragma once

#include <fusedstep/suite/bench/case.hpp>
#include <fusedstep/suite/bench/step_inputs.hpp>

namespace fusedstep::suite {

/// Sets how much memory the case needs, and how to allocate it.
void define_step_workload(const Job& job, const StepRecipe& recipe, Case& definition);

}  // namespace fusedstep::suite
