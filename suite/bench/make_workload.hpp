#pragma once

#include <memory>

#include <fusedstep/suite/bench/step_inputs.hpp>
#include <fusedstep/suite/bench/workload.hpp>

namespace fusedstep::suite {

/// Collective. Allocates the workload of an `optim` case if `config` has only an update, of a
/// `comm` case if it has only an exchange, and of a `step` case if it has both.
std::unique_ptr<Workload> make_workload(const Job& job, const WorkloadConfig& config);

/// Returns an upper estimate of the bytes that the workload takes on this rank.
double workload_bytes_needed(const Job& job, const WorkloadConfig& given);

}  // namespace fusedstep::suite
