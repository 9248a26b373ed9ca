#pragma once

#include <string>
#include <vector>

#include <fusedstep/results/store/report_files.hpp>

// Joins the launches of a point, the points of a sweep, and the shares of a plan.
namespace fusedstep::results {

/// Of several right launches, the samples are their times. Each time or count is their median, and
/// rates and ratios follow from those medians. If their digests differ, the point is wrong.
/// Otherwise it is the first launch that is not right.
CaseResult merge_launches(const std::vector<CaseResult>& launches);

/// A sweep's context is that of its largest launch, under its own command, start and `sweep`. It
/// has the warnings of all launches.
void adopt_context(json::object& context, const json::object& launch);

/// Puts the points in the plan's order, and works out what they say together.
void settle_sweep(Report& report);

/// The first thing, other than hosts, plan and share, in which two sweeps differ, or nothing.
std::string difference_between_sweeps(const json::object& one, const json::object& other);

struct MergedShares {
  Report report;
  std::vector<std::string> lacking;  ///< Shares, such as "2/8", that are missing or unfinished.
};

/// Throws `std::invalid_argument` unless all are different shares of one sweep.
MergedShares merge_shares(const std::vector<NamedReport>& shares);

bool is_merged_sweep(const Report& report);

/// All that a sweep prints at its end.
std::string format_sweep(const Report& report);

/// 1 for a wrong point or a digest that did not hold; 4 for a failed or missing point, or if no
/// point ran; else 0.
int sweep_exit_code(const Report& report);

}  // namespace fusedstep::results
