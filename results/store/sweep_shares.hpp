#pragma once

#include <functional>
#include <vector>

#include <fusedstep/results/store/report_files.hpp>

// A merged report holds the very results of its shares, and usually lies beside them. This file
// finds such reports, so that each result counts once.
namespace fusedstep::results {

/// The results in the report of a sweep. Any other report has none.
struct SweepPoints {
  std::vector<std::size_t> hashes = {};  ///< One for each point, which `merge` does not change.
  bool is_merged = false;
  /// Whether a point has times. Two nights' points can be equal only if they have none.
  bool has_times = false;
};

/// Returns whether `merge` wrote a report.
/// @param report Any report.
bool is_merged_sweep(const Report& report);

/// Returns the points of a sweep's report.
/// @param report Any report.
SweepPoints sweep_points_of(const Report& report);

/// Returns for each report whether it only repeats others: a share that a merged report holds, a
/// second merge of the same shares, or a merge whose shares are all there and have grown since.
/// @param reports The points of each report.
std::vector<bool> find_repeated_sweeps(const std::vector<const SweepPoints*>& reports);

/// Reads each report in turn, but leaves out those that `find_repeated_sweeps` finds. Throws
/// `std::invalid_argument` for a file that cannot be read.
/// @param files The reports and baselines.
/// @param take Is called with each report that counts.
void for_each_report(const std::vector<ReportFile>& files,
                     const std::function<void(const NamedReport&)>& take);

}  // namespace fusedstep::results
