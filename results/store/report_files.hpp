#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fusedstep/results/report.hpp>

namespace fusedstep::results {

inline constexpr std::string_view baseline_schema = "fusedstep-baseline/1";

/// Identifies a file by its device and inode.
using FileId = std::pair<std::uint64_t, std::uint64_t>;

struct ReportFile {
  std::string path;
  bool named;                   ///< Whether the user named it, rather than its folder.
  std::string read_error = {};  ///< The error, for a folder that could not be listed.
  FileId id = {};
};

/// Returns the named files, and each *.json in or below a named folder that is not hidden. A file
/// with several names is listed once. Numbers sort by value, so run2 comes before run10.
std::vector<ReportFile> list_report_files(const std::vector<std::string>& paths);

struct NamedReport {
  std::string name;  ///< Its path, with ~ for the home folder.
  Report report;
  bool pinned = false;  ///< Whether it comes from a baseline.
};

/// Returns the one report in a file, or all reports of a baseline that the user named. The
/// program's other JSON files give no report if they were found in a folder. Throws
/// `std::invalid_argument` for any other file.
std::vector<NamedReport> read_reports(const ReportFile& file);

}  // namespace fusedstep::results
