#pragma once

#include <map>
#include <string>
#include <vector>

#include <regex.h>

#include <fusedstep/suite/plans/plan.hpp>

namespace fusedstep::suite {

/// Lets each case through once, if its id contains a regular expression.
class CaseFilter {
 public:
  explicit CaseFilter(std::string pattern);
  ~CaseFilter() { regfree(&regex_); }
  CaseFilter(const CaseFilter&) = delete;
  CaseFilter& operator=(const CaseFilter&) = delete;

  /// It may add the transport to the id, to tell the case from an earlier one.
  bool admits(Case& definition);
  void require_any() const;

 private:
  std::string pattern_;
  regex_t regex_{};
  std::map<std::string, boost::json::value> transports_;  ///< By id.
  bool any_ = false;
};

/// The plan's cases in order, on the job's own ranks and threads.
std::vector<Case> cases_of(const Job& job, const Plan& plan, const std::string& filter);

}  // namespace fusedstep::suite
