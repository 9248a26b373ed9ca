#pragma once

#include <optional>
#include <string>
#include <vector>

#include <fusedstep/results/report.hpp>

// What the points of a sweep say together.
namespace fusedstep::results {

inline constexpr int projected_ranks = 1024;

struct ScalingPoint {
  const CaseResult* result;  ///< Null if it is projected.
  double ranks, threads, seconds;
  /// Samples, or else workers' gradients, or else ranks' updates, in one operation.
  double work;
  double speedup = 1, efficiency = 1;
  /// Whether all points that should share its digest do. Unset if no other should.
  std::optional<bool> digest_held = {};

  double cores() const { return ranks * threads; }
  bool oversubscribed() const;
};

/// Right points that differ only in ranks and threads, from the fewest cores to the most.
struct Scaling {
  std::string name;
  std::vector<ScalingPoint> points = {};
  /// From the last measured number of ranks to `projected_ranks`. Empty without two to go by.
  std::vector<ScalingPoint> projection = {};
  int fitted_points = 0;

  /// Whether the work grows with the ranks.
  bool is_weak() const;
  std::optional<bool> digest_held() const;
};

/// A member of a case's `details.sweep`, or null.
json::value sweep_detail(const CaseResult& result, std::string_view name);

/// Those with at least two points. They refer to the cases.
std::vector<Scaling> scalings_of(const std::vector<CaseResult>& cases);

/// Gives the cases their speed-up, efficiency and verdict on the digest, and the report `scaling`.
void add_scaling(Report& report);

/// The tables for a terminal.
std::string format_scalings(const std::vector<Scaling>& scalings);
/// A sentence on the projection, or nothing.
std::string describe_projection(const Scaling& scaling);

}  // namespace fusedstep::results
