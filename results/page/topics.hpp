#pragma once

#include <optional>
#include <string>
#include <vector>

#include <fusedstep/results/gate/comparison.hpp>
#include <fusedstep/results/history/history.hpp>
#include <fusedstep/results/page/page.hpp>

// Each topic adds its findings and its section to a page, if it has anything to show.
namespace fusedstep::results {

/// The newest result of each case on one kind of hardware.
struct Snapshot {
  /// To put before a sentence or a title: the hardware, if the page has several kinds.
  std::string where;
  std::vector<CaseResult> cases = {};

  /// Those that are ok, and whose id starts so.
  std::vector<const CaseResult*> right(std::string_view command) const;
};

void add_fleet(const Snapshot& snapshot, Page& page);
void add_kernels(const Snapshot& snapshot, Page& page);
void add_collectives(const Snapshot& snapshot, Page& page);
void add_trainings(const Snapshot& snapshot, Page& page);
void add_scalings(const Snapshot& snapshot, Page& page);
void add_searches(const Snapshot& snapshot, Page& page);
void add_cases(const Snapshot& snapshot, Page& page);

void add_gate(const Comparison& comparison, Page& page);
void add_history(const std::vector<HistoryGroup>& groups, Page& page);

/// All topics. It reads the newest reports again, in full.
Page compose_page(const Launches& launches, const HistoryOptions& options,
                  const std::optional<Comparison>& comparison);

}  // namespace fusedstep::results
