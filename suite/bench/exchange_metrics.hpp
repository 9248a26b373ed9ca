#pragma once

#include <functional>

#include <fusedstep/comm/collective.hpp>
#include <fusedstep/results/report.hpp>
#include <fusedstep/suite/bench/step_inputs.hpp>

namespace fusedstep::suite {

/// Where one rank's time went in one operation, in seconds.
struct TimeBreakdown {
  StageTimes stages = {};  ///< The stages of the exchange, if it is one of our collectives.
  double exchange = 0;     ///< The whole exchange.
  double update = 0;       ///< The rounding of the means and the optimizer's step.
};

/// Collective. Adds the metrics of a case's exchange to `result`: the bytes that it sends, and
/// where its time goes, as the medians over a few more operations.
/// @param collective The collective, or null for a codec by itself and for the native all-reduce.
/// @param seconds The time that the case takes for one operation.
/// @param run_profiled Runs one operation and returns its breakdown.
void add_exchange_metrics(const Job& job, const WorkloadConfig& config,
                          const Collective* collective, double seconds,
                          const std::function<TimeBreakdown()>& run_profiled,
                          results::CaseResult& result);

}  // namespace fusedstep::suite
