#pragma once

#include <map>
#include <string>
#include <vector>

#include <re2/re2.h>

#include <fusedstep/suite/plans/plan.hpp>

namespace fusedstep::suite {

/// Selects the cases whose id contains a regular expression, and drops duplicates.
class CaseFilter {
 public:
  explicit CaseFilter(const std::string& pattern);

  /// Returns whether the case is selected. An id does not show the transport mpi or the default
  /// one, so a case that differs from an earlier one only in that gets it added to its id.
  bool admits(Case& definition);
  /// Returns whether an id contains the pattern.
  bool matches(const std::string& id) const { return RE2::PartialMatch(id, regex_); }
  /// Throws `std::invalid_argument` if no case has been selected.
  void require_any() const;

 private:
  RE2 regex_;
  std::map<std::string, std::string> transports_;  ///< The transport of each id so far.
  bool any_ = false;
};

/// Returns the plan's cases in order, for the job's own ranks and threads. `filter` is the pattern
/// of a `CaseFilter`. Throws `std::invalid_argument`.
std::vector<Case> cases_of(const JobFacts& job, const Plan& plan, const std::string& filter);

}  // namespace fusedstep::suite
