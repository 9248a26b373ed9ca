#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <fusedstep/results/store/facts.hpp>
#include <fusedstep/results/store/reading.hpp>
#include <fusedstep/results/store/report_files.hpp>

namespace fusedstep::results {

/// Hashes by which a report is recognised in another file.
struct Fingerprint {
  std::size_t start = 0;    ///< Of its time of start, its run and its command.
  std::size_t results = 0;  ///< Of its cases.
};

/// The gist of one report, small enough to hold tens of thousands.
struct Launch {
  std::string name;
  ReportFile file = {};
  std::size_t index = 0;  ///< Among the reports of that file.
  std::string started = {};
  std::string run_id = {};
  bool complete = true;
  Facts facts = {};
  std::vector<Reading> readings = {};
  Fingerprint fingerprint = {};
  bool pinned = false;  ///< Whether it comes from a baseline.

  /// Whether it only records that a launch of its run crashed, as `scripts/nightly` writes it.
  bool is_crash_record() const {
    return !complete && !run_id.empty() && facts.empty() && readings.empty();
  }
};

Launch launch_of(const NamedReport& named, const std::string& metric);

/// Which unreadable files are passed over.
enum class Forgive : std::uint8_t { none, those_in_folders, all };

struct Launches {
  std::vector<Launch> all;               ///< From the oldest to the newest.
  std::vector<std::string> faults = {};  ///< Of the files that were passed over.
};

/// Reads on several threads. Throws `std::invalid_argument` if there is no report at all.
Launches load_launches(const std::vector<std::string>& paths, const std::string& metric,
                       Forgive forgive);

}  // namespace fusedstep::results
