#pragma once

#include <string>
#include <vector>

#include <fusedstep/results/columns.hpp>

// Reads the tuners' searches from a case's `details`.
namespace fusedstep::results {

/// One of `lr_search`, `batch_search` and `settings_search`. What it lacks reads as empty, or NaN.
class Search {
 public:
  Search(const CaseResult& result, const char* name);

  bool exists() const { return !members_.empty(); }
  std::string text(const char* name) const;
  double number(const char* name) const;
  /// A member of each trial.
  std::vector<double> numbers(const char* name) const;
  std::vector<std::string> texts(const char* name) const;

 private:
  std::vector<json::value> column(const char* name) const;

  json::object members_;
};

/// A sentence on each search that a case has.
std::vector<std::string> describe_searches(const CaseResult& result);

/// Every trial of those, for a terminal.
std::string format_trials(const CaseResult& result);

}  // namespace fusedstep::results
