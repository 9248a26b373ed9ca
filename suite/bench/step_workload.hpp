#pragma once

#include <fusedstep/suite/bench/case.hpp>
#include <fusedstep/suite/bench/step_inputs.hpp>

namespace fusedstep::suite {

/// Returns an upper estimate of the memory that the workload takes on this rank.
double step_bytes_needed(const Job& job, const StepRecipe& recipe);

/// Collective. The job must outlive the workload.
std::unique_ptr<Workload> make_step_workload(const Job& job, const StepRecipe& recipe);

}  // namespace fusedstep::suite
