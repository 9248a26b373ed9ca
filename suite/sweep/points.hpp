#pragma once

#include <string>
#include <vector>

#include <fusedstep/suite/plans/plan.hpp>
#include <fusedstep/suite/sweep/options.hpp>

namespace fusedstep::suite {

/// One case of a sweep, on one number of ranks and of threads.
struct Point {
  const CaseKind* kind;
  int ranks, threads;
  int number;  ///< The position in the whole plan, from 0.
  std::string id;
  boost::json::object params;  ///< For the report, if no launch gives any.
  /// A name that the points have in common that differ only in ranks and threads.
  std::string series;
  /// The command and the flags of its case.
  std::vector<std::string> words;
  /// A digest of all settings, which finds the point again in another plan. A file counts by its
  /// content, not by its path.
  std::string key;
  std::vector<std::string> inputs;

  /// Returns which of `shards` parts of the sweep has this point, from 1. Points go round robin,
  /// and each round starts one shard later, so that no shard gets all the large points of a plan
  /// whose axes repeat. With two shards, the order is 1, 2, 2, 1.
  int shard_among(int shards) const { return (number + number / shards) % shards + 1; }
};

/// Returns the options of a kind of case whose value may be the path of an input.
std::vector<std::string> input_option_names(const CaseKind& kind);

/// Returns the plan's points. It validates each as its launch will, but starts none.
/// Throws `std::invalid_argument`.
std::vector<Point> points_of(Plan plan, const JobOptions& job, const SweepOptions& sweep,
                             const std::string& filter);

}  // namespace fusedstep::suite
