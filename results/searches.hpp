#pragma once

#include <string>
#include <vector>

#include <fusedstep/results/columns.hpp>

// Reads the tuners' searches from a case's `details`.
namespace fusedstep::results {

/// A view of one search: `lr_search`, `batch_search` or `settings_search`. A missing member reads
/// as an empty string or NaN.
class Search {
 public:
  Search(const CaseResult& result, const char* name);

  bool exists() const { return !members_.empty(); }
  std::string text(const char* name) const;
  double number(const char* name) const;
  /// Returns one member of each trial, in the order of the trials.
  std::vector<double> numbers(const char* name) const;
  std::vector<std::string> texts(const char* name) const;

 private:
  std::vector<json::value> column(const char* name) const;

  json::object members_;
};

/// Returns a sentence with the outcome of each search of a case.
std::vector<std::string> describe_searches(const CaseResult& result);

/// Formats every trial of a case's searches as a table for a terminal.
std::string format_trials(const CaseResult& result);

}  // namespace fusedstep::results
