#pragma once

#include <string>
#include <vector>

namespace fusedstep::suite {

struct SweepOptions {
  std::string launcher = "auto";
  /// In place of the plan's axes, unless they are empty.
  std::vector<int> ranks = {}, threads = {};
  int launches = 1;       ///< Of each point.
  double timeout = 3600;  ///< Seconds for a launch, or 0 for ever.
  int share = 1, shares = 1;
  bool dry_run = false;
  /// What is passed on: to every launch, and to those that do not time themselves.
  std::vector<std::string> flags = {}, timing_flags = {};
};

}  // namespace fusedstep::suite
