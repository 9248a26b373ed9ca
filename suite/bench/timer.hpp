#pragma once

#include <cstdint>
#include <vector>

#include <fusedstep/suite/bench/case.hpp>
#include <fusedstep/suite/job/job.hpp>

namespace fusedstep::suite {

struct TimingOptions {
  int samples = 9;
  /// Operations in one sample, or 0 for as many as take about 20 ms.
  std::int64_t iterations = 0;
  std::int64_t warmups = 1;
};

/// Collective. Runs rounds in which each contender gives one sample: the slowest rank's time for
/// one operation. Taking turns lets a drift of the machine touch all of them alike.
std::vector<std::vector<double>> time_in_turns(const Job& job,
                                               const std::vector<TimedOp>& contenders,
                                               const TimingOptions& options);

}  // namespace fusedstep::suite
