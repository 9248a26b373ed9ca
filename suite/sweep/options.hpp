#pragma once

#include <string>
#include <vector>

namespace fusedstep::suite {

struct SweepOptions {
  std::string launcher = "auto";
  /// The numbers of ranks and threads that replace the plan's, unless they are empty.
  std::vector<int> ranks = {}, threads = {};
  int launches = 1;       ///< How often each point is launched.
  double timeout = 3600;  ///< Seconds for a launch, or 0 for ever.
  /// The points are split into `shards` parts, and this sweep runs part `shard`, counted from 1.
  int shard = 1, shards = 1;
  bool dry_run = false;
  /// Every launch gets `flags`. All but trainings, which time themselves, get `timing_flags` too.
  std::vector<std::string> flags = {}, timing_flags = {};
};

}  // namespace fusedstep::suite
