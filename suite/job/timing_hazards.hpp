#pragma once

#include <map>
#include <string>
#include <string_view>

#include <fusedstep/suite/job/job.hpp>

// A timing hazard is a condition, such as a debug build or an attached profiler, that leaves the
// results right but makes the measured times worthless.
namespace fusedstep::suite {

/// Returns a warning for each hazard that any rank has, under its key in a report's `warnings`. The
/// call is collective.
std::map<std::string, std::string> find_timing_hazards(const Job& job);

/// Returns a phrase such as "was compiled with -O0", or an empty string if these compiler flags are
/// fit for timing.
std::string hazard_in_flags(std::string_view flags);

}  // namespace fusedstep::suite
