#pragma once

#include <string>
#include <vector>

#include <fusedstep/results/history/history.hpp>

namespace fusedstep::results {

/// Names a launch, such as "nightly/14.json (2026-03-14T02:00:11Z)".
std::string describe(const Launch& launch);

/// Returns a line for each change of the context at an event.
std::vector<std::string> context_change_lines(const Event& event);

/// Formats a history for a terminal, or as JSON. `read_errors` has the errors of the files that
/// were skipped.
std::string format_text(const std::vector<HistoryGroup>& groups,
                        const std::vector<std::string>& read_errors);
json::value to_json(const std::vector<HistoryGroup>& groups,
                    const std::vector<std::string>& read_errors);

}  // namespace fusedstep::results
