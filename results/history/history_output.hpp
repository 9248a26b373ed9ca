#pragma once

#include <string>
#include <vector>

#include <fusedstep/results/history/history.hpp>

namespace fusedstep::results {

/// Such as "nightly/14.json (2026-03-14T02:00:11Z)".
std::string describe(const Launch& launch);

/// What changed beside an event's cases, a line for each.
std::vector<std::string> beside_lines(const Event& event);

/// `faults` are those of the files that were passed over.
std::string format_text(const std::vector<HistoryGroup>& groups,
                        const std::vector<std::string>& faults);
json::value to_json(const std::vector<HistoryGroup>& groups,
                    const std::vector<std::string>& faults);

}  // namespace fusedstep::results
