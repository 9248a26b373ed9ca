#pragma once

#include <string>

#include <fusedstep/suite/bench/workload.hpp>
#include <fusedstep/suite/job/job.hpp>
#include <fusedstep/suite/replay/replay_case.hpp>

namespace fusedstep::suite {

/// Collective. Runs the case through a `DistributedOptimizer` with the guard on, and compares the
/// outcome with the reference and with the case's own expectation. It prints the outcome as JSON,
/// and also writes it to `out` unless that is empty.
ExitCode replay(const Job& job, const ReplayCase& replay_case, const std::string& out);

/// Collective. Runs and checks the case in the same way, but prints nothing.
/// @param job The ranks, the device and the seed.
/// @param replay_case The case.
/// @return The digest of the final weights, and any fault that this rank has found.
CheckResult check_replay(const Job& job, const ReplayCase& replay_case);

}  // namespace fusedstep::suite
