#pragma once

#include <fusedstep/suite/bench/make_workload.hpp>
#include <fusedstep/suite/cases/case.hpp>

namespace fusedstep::suite {

/// Makes a case check and time an exchange, an update or both, as `recipe` describes them.
inline void set_step_workload(Case& definition, const WorkloadConfig& recipe) {
  if (recipe.exchange) definition.transport = recipe.exchange->transport;
  definition.bytes_needed = [recipe](const Job& job) { return workload_bytes_needed(job, recipe); };
  definition.allocate = [recipe](const Job& job) { return make_workload(job, recipe); };
}

}  // namespace fusedstep::suite
