#pragma once

#include <string>
#include <vector>

#include <fusedstep/suite/accept/options.hpp>
#include <fusedstep/suite/cases/runner.hpp>

namespace fusedstep::suite {

/// Runs the command `accept`, which finds the wrong, slow and silent hosts of a fleet. If the
/// program was started by a launcher, all ranks must call this, and the fleet is their hosts.
ExitCode accept_fleet(const Ranks& ranks, const AcceptOptions& options, const JobOptions& job,
                      const RunOptions& run, const std::vector<std::string>& command);

}  // namespace fusedstep::suite
