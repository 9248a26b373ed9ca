#pragma once

#include <string>

#include <fusedstep/suite/job/job.hpp>
#include <fusedstep/suite/replay/replay_case.hpp>

namespace fusedstep::suite {

/// Collective. Runs the case with the guard on, prints the outcome as JSON, also to `out` unless
/// that is empty, and holds it against the reference and the case's own expectation.
ExitCode replay(const Job& job, const ReplayCase& replay_case, const std::string& out);

}  // namespace fusedstep::suite
