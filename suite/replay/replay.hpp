#pragma once

#include <string>

#include <fusedstep/suite/job/job.hpp>
#include <fusedstep/suite/replay/replay_case.hpp>

namespace fusedstep::suite {

/// Collective. Runs the case through a `DistributedOptimizer` with the guard on, and compares the
/// outcome with the reference and with the case's own expectation. It prints the outcome as JSON,
/// and also writes it to `out` unless that is empty.
ExitCode replay(const Job& job, const ReplayCase& replay_case, const std::string& out);

}  // namespace fusedstep::suite
