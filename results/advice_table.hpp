#pragma once

#include <string>

#include <fusedstep/results/json.hpp>

namespace fusedstep::results {

/// `Report::advice` for people: a table and a recommendation for each projection.
std::string format_advice(const json::object& advice);

}  // namespace fusedstep::results
