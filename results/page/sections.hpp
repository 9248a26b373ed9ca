#pragma once

#include <optional>
#include <string>
#include <vector>

#include <fusedstep/results/gate/comparison.hpp>
#include <fusedstep/results/history/history.hpp>
#include <fusedstep/results/page/page.hpp>

// The sections of the page. Each function adds one section and its findings, if the reports have
// anything to show in it.
namespace fusedstep::results {

/// The newest result of each case on one kind of hardware.
struct LatestResults {
  /// The start of each title and finding: the hardware's name if the page has several kinds, and
  /// otherwise empty.
  std::string prefix;
  std::vector<CaseResult> cases = {};

  /// Returns the cases that are ok and whose id starts with `command`.
  std::vector<const CaseResult*> ok_cases(std::string_view command) const;
};

void add_fleet_section(const LatestResults& latest, Page& page);
void add_kernel_section(const LatestResults& latest, Page& page);
void add_collective_section(const LatestResults& latest, Page& page);
void add_training_section(const LatestResults& latest, Page& page);
void add_scaling_section(const LatestResults& latest, Page& page);
void add_search_section(const LatestResults& latest, Page& page);
void add_case_section(const LatestResults& latest, Page& page);

void add_gate_section(const Comparison& comparison, Page& page);
void add_nights_section(const std::vector<HistoryGroup>& groups, Page& page);
void add_history_section(const std::vector<HistoryGroup>& groups, Page& page);

/// Builds the whole page. It reads the newest reports again, since a `Launch` is only a summary.
Page compose_page(const LoadedLaunches& launches, const HistoryOptions& options,
                  const std::optional<Comparison>& comparison);

}  // namespace fusedstep::results
