#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <fusedstep/results/store/facts.hpp>
#include <fusedstep/results/store/reading.hpp>
#include <fusedstep/results/store/report_files.hpp>

namespace fusedstep::results {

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

/// Takes the launches of files that `others` come from too, unless that would leave none. Returns
/// how many it took.
std::size_t drop_shared(std::vector<Launch>& launches, const std::vector<Launch>& others);

}  // namespace fusedstep::results
