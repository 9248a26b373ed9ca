#pragma once

#include <string>
#include <vector>

#include <fusedstep/suite/plans/plan.hpp>
#include <fusedstep/suite/sweep/options.hpp>

namespace fusedstep::suite {

/// One case on some ranks and threads.
struct Point {
  const CaseKind* kind;
  int ranks, threads;
  int number;  ///< In the whole plan, from 0.
  std::string id;
  boost::json::object params;
  /// Points that differ only in ranks and threads have the same.
  std::string series;
  /// The command and its case's flags.
  std::vector<std::string> words;
  /// Tells points apart by all that they are given, whatever else the plan has. A file counts by
  /// its content.
  std::string key;
  std::vector<std::string> inputs;

  /// Shares take turns, and each starts one later in every round, so that none gets all the large
  /// points of a plan whose axes repeat.
  int share_among(int shares) const { return (number + number / shares) % shares + 1; }
};

/// Checks every case as its launch will, without starting any. Throws `std::invalid_argument`.
std::vector<Point> points_of(Plan plan, const JobOptions& job, const SweepOptions& sweep,
                             const std::string& filter);

}  // namespace fusedstep::suite
