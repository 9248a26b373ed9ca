#pragma once

#include <map>
#include <string>
#include <string_view>

#include <fusedstep/suite/job/job.hpp>

// Mistakes that leave the results right, and the times worthless.
namespace fusedstep::suite {

/// Collective. A sentence for each that any rank has, by its name in a report's `warnings`.
std::map<std::string, std::string> find_spoilers(const Job& job);

/// Such as "was compiled with -O0", or empty if these compiler flags are fit for timing.
std::string fault_of_flags(std::string_view flags);

}  // namespace fusedstep::suite
