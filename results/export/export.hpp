#pragma once

#include <string>
#include <vector>

#include <fusedstep/results/store/report_files.hpp>

namespace fusedstep::results {

/// A row for each case of each report, with a column for each parameter and metric that any has.
std::string format_csv(const std::vector<ReportFile>& files);

struct BenchmarkExport {
  std::string text;
  std::vector<std::string> left_out;  ///< Cases without a time.
};

/// As Google Benchmark writes JSON. A case's repetitions are its launches, or the samples of its
/// only one.
BenchmarkExport format_benchmark(const std::vector<ReportFile>& files);

}  // namespace fusedstep::results
