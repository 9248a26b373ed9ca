#pragma once

#include <optional>
#include <string>
#include <vector>

#include <fusedstep/results/report.hpp>

// The speed-up and parallel efficiency of a sweep's points, and their projection to more ranks.
namespace fusedstep::results {

inline constexpr int projected_ranks = 1024;

struct ScalingPoint {
  const CaseResult* result;  ///< Null for a projected point.
  double ranks, threads, seconds;
  /// The work in one operation: samples for a training, workers for an exchange, and ranks for an
  /// optimizer, since each rank updates its own copy.
  double work;
  /// Against the point with the fewest cores: speedup is the ratio of work / seconds, and
  /// efficiency is speedup over the ratio of cores.
  double speedup = 1, efficiency = 1;
  /// Whether all points with the same workers and batch have one digest. It is unset if there is no
  /// other such point.
  std::optional<bool> digest_held = {};

  double cores() const { return ranks * threads; }
  bool oversubscribed() const;
};

/// A series of points that are ok and differ only in ranks and threads, from the fewest cores to
/// the most.
struct Scaling {
  std::string name;
  std::vector<ScalingPoint> points = {};
  /// Projected points, from the last measured one up to `projected_ranks`. It is empty if fewer
  /// than two numbers of ranks were measured.
  std::vector<ScalingPoint> projection = {};
  int fitted_points = 0;

  /// Whether the work grows with the ranks.
  bool is_weak() const;
  std::optional<bool> digest_held() const;
};

/// Returns a member of a case's `details.sweep`, or null.
json::value sweep_detail(const CaseResult& result, std::string_view name);

/// Returns each series that has at least two points. The result points into `cases`.
std::vector<Scaling> scalings_of(const std::vector<CaseResult>& cases);

/// Adds `scaling_speedup`, `efficiency` and `digest_held` to the cases, and fills
/// `Report::scaling`.
void add_scaling(Report& report);

/// Formats a table of each series for a terminal.
std::string format_scalings(const std::vector<Scaling>& scalings);
/// Returns a sentence about the projection, or an empty string if there is none.
std::string describe_projection(const Scaling& scaling);

}  // namespace fusedstep::results
