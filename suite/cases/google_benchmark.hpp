#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include <fusedstep/suite/cases/runner.hpp>

// The cases as Google Benchmark sees them. Each is a benchmark that is named by its id.
namespace fusedstep::suite {

/// Keeps the cases that `--benchmark_filter` selects. Throws `std::invalid_argument` if the filter
/// is malformed or selects none.
void apply_benchmark_filter(std::vector<Case>& cases, const std::string& filter);

/// What a caller does around each case, which is given by its position. Both run on every rank.
struct CaseListener {
  std::function<void(std::size_t)> on_start = [](std::size_t) {};
  std::function<void(std::size_t, results::CaseResult)> on_result;
};

/// Collective. Registers the cases, and has Google Benchmark run them in order. A repetition is one
/// round of timing: its manual time is the slowest rank's, and the limit and the baseline are its
/// counters. It must not be called from within a case.
/// @return Google Benchmark's JSON for the cases that have a time, if `options.benchmark_out` is
///   set, and otherwise an empty string.
std::string benchmark_cases(const Job& job, const std::vector<const Case*>& cases,
                            const RunOptions& options, const CaseListener& listener);

}  // namespace fusedstep::suite
