#pragma once

#include <string>

#include <fusedstep/results/json.hpp>

namespace fusedstep::results {

/// Formats `Report::advice` for a terminal: a table and a recommendation for each projection.
std::string format_advice(const json::object& advice);

}  // namespace fusedstep::results
