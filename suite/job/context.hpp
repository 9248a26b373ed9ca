#pragma once

#include <string>
#include <vector>

#include <fusedstep/results/json.hpp>
#include <fusedstep/suite/job/job.hpp>

namespace fusedstep::suite {

/// What it takes to repeat this run: a report's `context`. Collective.
boost::json::object describe_context(const Job& job, const std::vector<std::string>& command);

}  // namespace fusedstep::suite
