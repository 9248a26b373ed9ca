#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fusedstep/results/report.hpp>

namespace fusedstep::results {

inline constexpr std::string_view baseline_schema = "fusedstep-baseline/1";

/// A device and an inode.
using FileId = std::pair<std::uint64_t, std::uint64_t>;

struct ReportFile {
  std::string path;
  bool named;              ///< By the user, and not found in a folder.
  std::string fault = {};  ///< Why it could not even be listed.
  FileId id = {};
};

/// The files that are named, and each *.json in or below a named folder that is not hidden. Each is
/// listed once, however many names it has, and run2 comes before run10.
std::vector<ReportFile> list_report_files(const std::vector<std::string>& paths);

struct NamedReport {
  std::string name;  ///< Its path, with ~ for the home folder.
  Report report;
  bool pinned = false;  ///< Whether it comes from a baseline.
};

/// The one report of a file, or all those of a named baseline. In a folder, the program's other
/// kinds of JSON hold none. Throws `std::invalid_argument` for anything else.
std::vector<NamedReport> read_reports(const ReportFile& file);

}  // namespace fusedstep::results
