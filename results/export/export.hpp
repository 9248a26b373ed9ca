#pragma once

#include <string>
#include <vector>

#include <fusedstep/results/planted.hpp>
#include <fusedstep/results/store/report_files.hpp>

namespace fusedstep::results {

/// The text of an export, and what the user should be warned of.
struct Export {
  std::string text = {};
  std::vector<std::string> unfinished = {};  ///< Reports whose run did not reach its end.
  std::vector<std::string> left_out = {};    ///< Cases that have no time.
  /// Cases that are exported with times, but were wrong or failed in some launch.
  std::vector<std::string> wrong_or_failed = {};
  PlantedReports planted = {};
};

/// Exports a CSV row for each case of each report, with a column for every parameter and metric
/// that occurs.
Export format_csv(const std::vector<ReportFile>& files);

/// Exports the reports in Google Benchmark's JSON format. A case's repetitions are its launches, or
/// its samples if there is only one launch.
Export format_benchmark(const std::vector<ReportFile>& files);

}  // namespace fusedstep::results
