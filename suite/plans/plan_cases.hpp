#pragma once

#include <map>
#include <string>
#include <vector>

#include <re2/re2.h>

#include <fusedstep/suite/plans/plan.hpp>

namespace fusedstep::suite {

/// Lets each case through once, if its id contains a regular expression.
class CaseFilter {
 public:
  explicit CaseFilter(const std::string& pattern);

  /// It may add the transport to the id, to tell the case from an earlier one.
  bool admits(Case& definition);
  void require_any() const;

 private:
  RE2 regex_;
  std::map<std::string, boost::json::value> transports_;  ///< By id.
  bool any_ = false;
};

/// The plan's cases in order, on the job's own ranks and threads.
std::vector<Case> cases_of(const Job& job, const Plan& plan, const std::string& filter);

}  // namespace fusedstep::suite
