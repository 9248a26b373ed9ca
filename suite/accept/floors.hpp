#pragma once

#include <map>
#include <string>

#include <fusedstep/results/fleet/measurements.hpp>

namespace fusedstep::suite {

/// Reads a file of the format fusedstep-floors/1, and returns the value of
/// `results::AcceptanceCriteria::floors`.
std::map<std::string, results::MetricValues> read_floors(const std::string& path);

}  // namespace fusedstep::suite
