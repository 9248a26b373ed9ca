#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <fusedstep/results/store/case_summary.hpp>
#include <fusedstep/results/store/context_fields.hpp>
#include <fusedstep/results/store/report_files.hpp>
#include <fusedstep/results/store/sweep_shares.hpp>

namespace fusedstep::results {

/// Hashes that identify a report, also in a copy of its file or inside a baseline.
struct Fingerprint {
  std::size_t start = 0;    ///< The hash of its start time, run id and command.
  std::size_t results = 0;  ///< The hash of its cases.
  SweepPoints sweep = {};
};

/// A summary of one report, which is the result of one launch of the program. It is small enough
/// for tens of thousands to fit in memory.
struct Launch {
  std::string name;  ///< The report's path, with ~ for the home folder.
  ReportFile file = {};
  std::size_t index = 0;  ///< Its position in that file, which may be a baseline.
  std::string started = {};
  /// Launches with the same --run-id form a run, such as one night of a nightly job.
  std::string run_id = {};
  bool complete = true;
  ContextFields fields = {};  ///< The report's context.
  std::vector<CaseSummary> cases = {};
  Fingerprint fingerprint = {};
  bool pinned = false;                    ///< Whether it comes from a baseline.
  std::vector<std::string> planted = {};  ///< The report's `planted_flags`.

  /// Whether this is the empty report that scripts/nightly writes for a launch that crashed.
  bool is_crash_record() const {
    return !complete && !run_id.empty() && fields.empty() && cases.empty();
  }
};

/// Summarises a report. `metric` is as for `summarize_case`.
Launch summarize_launch(const NamedReport& named, const std::string& metric);

/// Which unreadable files are skipped, instead of ending the command with an error.
enum class SkipUnreadable : std::uint8_t { none, in_folders, all };

struct LoadedLaunches {
  std::vector<Launch> all;                    ///< The oldest comes first.
  std::vector<std::string> read_errors = {};  ///< The error of each skipped file.
};

/// Reads and summarises all reports in these files and folders, on several threads. A sweep's
/// shares and their merged report count once. Throws `std::invalid_argument` if there is no report,
/// or if no case has `metric`.
LoadedLaunches load_launches(const std::vector<std::string>& paths, const std::string& metric,
                             SkipUnreadable skip);

}  // namespace fusedstep::results
