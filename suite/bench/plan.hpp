#pragma once

#include <string>
#include <vector>

#include <fusedstep/suite/bench/registry.hpp>

namespace fusedstep::suite {

/// Cases of one kind: one for each combination of the values on its axes.
struct PlanEntry {
  const CaseKind* kind;
  boost::json::object axes = {};  ///< A list of values from `read_parameter` for each name.
  std::string place = {};         ///< Where a plan has it, for errors.
};

struct Plan {
  static constexpr std::size_t max_cases = 10'000;

  std::vector<PlanEntry> entries;
  /// A built-in plan knows nothing of the machine, so a case that does not fit in memory is
  /// skipped.
  bool built_in = false;
};

/// Takes "quick" or the path of a plan.
Plan load_plan(const std::string& name);
Plan plan_of(const boost::json::value& document, const std::string& origin);

/// The plan's cases in order, each once. `filter` is a regular expression that an id must contain.
std::vector<Case> cases_of(const Job& job, const Plan& plan, const std::string& filter);

}  // namespace fusedstep::suite
