#pragma once

#include <string>
#include <vector>

#include <fusedstep/results/store/report_files.hpp>

namespace fusedstep::results {

struct Export {
  std::string text = {};
  std::vector<std::string> unfinished = {};  ///< Reports whose run did not reach its end.
  std::vector<std::string> left_out = {};    ///< Cases without a time.
  /// Cases that have times, though they were wrong or failed in another launch.
  std::vector<std::string> unsound = {};
};

/// A row for each case of each report, with a column for each parameter and metric that any has.
Export format_csv(const std::vector<ReportFile>& files);

/// As Google Benchmark writes JSON. A case's repetitions are its launches, or the samples of its
/// only one.
Export format_benchmark(const std::vector<ReportFile>& files);

}  // namespace fusedstep::results
