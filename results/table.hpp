#pragma once

#include <string>
#include <string_view>

#include <fusedstep/results/columns.hpp>

namespace fusedstep::results {

/// The headings and one row of the general table of cases, which the page shows too.
TextRow case_headings();
TextRow case_row(const CaseResult& result);

/// Formats the cases as a table for a terminal, with a legend and the reason for each case that is
/// not ok.
std::string format_table(const std::vector<CaseResult>& cases);

/// Replaces control characters, so that a user's text cannot steer a terminal or forge a line.
std::string printable(std::string_view text);

}  // namespace fusedstep::results
