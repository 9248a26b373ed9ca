#pragma once

#include <string>
#include <vector>

#include <fusedstep/results/json.hpp>
#include <fusedstep/suite/job/job.hpp>

namespace fusedstep::suite {

/// Returns a report's `context`: the command, build, machine and environment that it takes to
/// repeat this run. The call is collective.
boost::json::object describe_context(const Job& job, const std::vector<std::string>& command);

}  // namespace fusedstep::suite
