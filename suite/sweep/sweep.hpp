#pragma once

#include <string>
#include <vector>

#include <fusedstep/suite/job/job.hpp>
#include <fusedstep/suite/sweep/points.hpp>

namespace fusedstep::suite {

struct SweepRequest {
  std::vector<std::string> command;
  std::string plan_name;
  bool plan_is_built_in;
  std::vector<Point> points;  ///< The points of all shards.
  SweepOptions options;
  JobOptions job;
  std::string out;
  bool keep_earlier_out;  ///< As for `results::OutputFile`.
  bool resume;
  std::string profile;
};

/// Prints what would be launched: the commands, or the ids.
void print_launches(const SweepRequest& request, bool as_ids);

/// Launches this shard's points one by one, and saves the report after each. `ranks` is this
/// process alone.
ExitCode run_sweep(const Ranks& ranks, const SweepRequest& request);

}  // namespace fusedstep::suite
