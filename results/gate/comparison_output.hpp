#pragma once

#include <string>
#include <vector>

#include <fusedstep/results/columns.hpp>
#include <fusedstep/results/gate/comparison.hpp>

namespace fusedstep::results {

/// Summarises a comparison in sentences, the main one first. Users' text in them is not escaped.
std::vector<std::string> summary_sentences(const Comparison& comparison);

/// Returns the table's headings, and then a row for each case. The cells are not escaped.
std::vector<TextRow> table_rows(const Comparison& comparison);

/// Returns the sentences that explain the table's intervals.
std::string table_legend(const Comparison& comparison);

std::string format_text(const Comparison& comparison);
std::string format_markdown(const Comparison& comparison);
std::string format_junit(const Comparison& comparison);
json::value to_json(const Comparison& comparison);

}  // namespace fusedstep::results
