#pragma once

#include <string>
#include <vector>

#include <fusedstep/results/store/report_files.hpp>

// Merges the results of a sweep. A point is one case on a number of ranks and threads, and may be
// launched several times. A shard is the part of the points that one task of a job array runs.
// Flags, reports and messages call it a share, as in --share I/N.
namespace fusedstep::results {

/// Merges the launches of one point. The samples of the result are the launches' times. Each time
/// or count is the median over the launches, and rates and ratios are derived from those medians.
///
/// If a launch is not ok, the first such launch is returned instead. If the digests differ, the
/// result is `wrong`.
CaseResult merge_launches(const std::vector<CaseResult>& launches);

/// Merges a launch's context into the sweep's `context`. The sweep has the context of its largest
/// launch and the warnings of all launches, but keeps its own `command`, `started` and `sweep`.
void merge_launch_context(json::object& context, const json::object& launch);

/// Sorts the points into the plan's order, and adds the scaling metrics.
void finalize_sweep(Report& report);

/// Returns the name of the first setting in which two sweeps' contexts differ, or an empty string.
/// Hosts, plan and shard are not compared.
std::string difference_between_sweeps(const json::object& one, const json::object& other);

struct MergedShards {
  Report report;
  std::vector<std::string> missing;  ///< Shards, such as "2/8", that are missing or unfinished.
};

/// Merges the reports of a job array. Throws `std::invalid_argument` unless all are different
/// shards of one sweep.
MergedShards merge_shards(const std::vector<NamedReport>& shards);

/// Formats what a sweep prints at its end.
std::string format_sweep(const Report& report);

/// Returns 1 if a point is wrong or a digest depends on the ranks or threads, 4 if a point failed
/// or is missing or none ran, and otherwise 0.
int sweep_exit_code(const Report& report);

}  // namespace fusedstep::results
