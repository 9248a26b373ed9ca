#pragma once

#include <string>
#include <vector>

#include <fusedstep/results/columns.hpp>
#include <fusedstep/results/gate/comparison.hpp>

namespace fusedstep::results {

/// The outcome in sentences, the main one first. Like the rows, they hold users' text as it is.
std::vector<std::string> sum_up(const Comparison& comparison);

/// The headings, and then a row for each case.
std::vector<TextRow> rows_of(const Comparison& comparison);

/// How to read those rows.
std::string legend_of(const Comparison& comparison);

std::string format_text(const Comparison& comparison);
std::string format_markdown(const Comparison& comparison);
std::string format_junit(const Comparison& comparison);
json::value to_json(const Comparison& comparison);

}  // namespace fusedstep::results
