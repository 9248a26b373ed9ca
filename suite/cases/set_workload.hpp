#pragma once

#include <fusedstep/suite/bench/make_workload.hpp>
#include <fusedstep/suite/cases/case.hpp>

namespace fusedstep::suite {

/// Makes a case check and time an exchange, an update or both, as `config` describes them.
inline void set_workload(Case& definition, const WorkloadConfig& config) {
  if (config.exchange) definition.transport = config.exchange->transport;
  definition.bytes_needed = [config](const Job& job) { return workload_bytes_needed(job, config); };
  definition.allocate = [config](const Job& job) { return make_workload(job, config); };
}

}  // namespace fusedstep::suite
