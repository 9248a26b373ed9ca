#pragma once

#include <string>
#include <string_view>

#include <fusedstep/results/columns.hpp>

namespace fusedstep::results {

TextRow case_headings();
TextRow case_row(const CaseResult& result);

/// The cases as a table for people, with a legend and the reason for each case that is not ok.
std::string format_table(const std::vector<CaseResult>& cases);

/// Replaces control characters, so that a user's text cannot steer a terminal or forge a line.
std::string printable(std::string_view text);

}  // namespace fusedstep::results
