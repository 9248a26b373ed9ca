#pragma once

#include <string>
#include <string_view>

#include <fusedstep/results/report.hpp>

namespace fusedstep::results {

/// The cases as a table for people, with a legend and the reason for each case that is not ok.
std::string format_table(const std::vector<CaseResult>& cases);

/// Replaces control characters, so that a user's text cannot steer a terminal or forge a line.
std::string printable(std::string_view text);

}  // namespace fusedstep::results
