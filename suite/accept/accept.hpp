#pragma once

#include <string>
#include <vector>

#include <fusedstep/suite/accept/options.hpp>
#include <fusedstep/suite/bench/runner.hpp>

namespace fusedstep::suite {

/// Finds the wrong, slow and silent hosts of a fleet. Under a launcher it is collective, and the
/// fleet is the hosts of the ranks.
ExitCode accept_fleet(const Ranks& ranks, const AcceptOptions& options, const JobOptions& job,
                      const RunOptions& run, const std::vector<std::string>& command);

}  // namespace fusedstep::suite
