#pragma once

#include <string>
#include <vector>

#include <fusedstep/suite/plans/registry.hpp>

namespace fusedstep::suite {

/// Cases of one kind: one for each combination of the values on its axes.
struct PlanEntry {
  const CaseKind* kind;
  boost::json::object axes = {};  ///< A list of values from `read_parameter` for each name.
  std::string place = {};         ///< Where a plan has it, for errors.
  /// The axes of a sweep's launches. Empty if the plan leaves them open.
  std::vector<int> ranks = {}, threads = {};

  /// Every combination of the values on `axes`, the last changing fastest.
  std::vector<boost::json::object> combinations() const;
};

struct Plan {
  static constexpr int max_points = 10'000, max_ranks = 65'536;

  std::vector<PlanEntry> entries;
  /// A built-in plan knows nothing of the machine, so a case that does not fit it is skipped.
  bool built_in = false;

  /// Refuses more than `max_points`, ranks and threads included.
  void require_small_enough() const;
};

/// Such as "quick, full".
std::string built_in_plan_names();

/// Takes the name of a built-in plan, or a path.
Plan load_plan(const std::string& name);
Plan plan_of(const boost::json::value& document, const std::string& origin);

}  // namespace fusedstep::suite
