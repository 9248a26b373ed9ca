#pragma once

#include <string>
#include <vector>

#include <fusedstep/suite/cases/case_kind.hpp>
#include <fusedstep/suite/plans/axes.hpp>

namespace fusedstep::suite {

/// Cases of one kind: one for each combination of the values on its axes.
struct PlanEntry {
  const CaseKind* kind;
  Axes axes = {};
  std::string place = {};  ///< Where the plan's file has this entry, for errors.
  /// The numbers of ranks and threads that a sweep launches. Empty if the plan leaves them open.
  std::vector<int> ranks = {}, threads = {};
};

struct Plan {
  static constexpr int max_points = 10'000, max_ranks = 65'536;

  std::vector<PlanEntry> entries;
  /// A built-in plan knows nothing of the machine, so a case that does not fit it is skipped.
  bool built_in = false;

  /// Refuses more than `max_points` combinations, those of ranks and threads included.
  void require_small_enough() const;
};

/// Returns the names of the built-in plans, such as "quick, full".
std::string built_in_plan_names();

/// Loads a built-in plan by its name, or else a file. Throws `std::invalid_argument`.
Plan load_plan(const std::string& name);
/// Reads a plan from its document. `origin` names that in an error.
Plan plan_of(const boost::json::value& document, const std::string& origin);

}  // namespace fusedstep::suite
