#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/redact.hpp>
#include <fusedstep/suite/plans/plan_cases.hpp>

namespace fusedstep::suite {

using results::bad_input;

CaseFilter::CaseFilter(const std::string& pattern)
    : regex_(results::without_home(pattern), RE2::Quiet) {
  if (!regex_.ok()) {
    bad_input("--filter: '{:.200}' is not a regular expression ({:.200}); write .* for any text",
              pattern, regex_.error());
  }
}

bool CaseFilter::admits(Case& definition) {
  const std::string& transport = definition.transport;
  if (const auto earlier = transports_.find(definition.id);
      earlier != transports_.end() && earlier->second != transport)
    definition.id += "/transport=" + transport;
  const bool admitted =
      transports_.emplace(definition.id, transport).second && matches(definition.id);
  any_ = any_ || admitted;
  return admitted;
}

void CaseFilter::require_any() const {
  if (!any_)
    bad_input("--filter: '{:.200}' matches no case; --list shows their ids", regex_.pattern());
}

std::vector<Case> cases_of(const JobFacts& job, const Plan& plan, const std::string& filter) {
  plan.require_small_enough();
  CaseFilter wanted(filter);
  std::vector<Case> cases;
  for (const PlanEntry& entry : plan.entries) {
    results::with_error_prefix(entry.place, [&] {
      for (const Arguments& given : combinations(entry.axes)) {
        Case definition = define_case(*entry.kind, given, job);
        if (wanted.admits(definition)) cases.push_back(std::move(definition));
      }
    });
  }
  wanted.require_any();
  return cases;
}

}  // namespace fusedstep::suite
