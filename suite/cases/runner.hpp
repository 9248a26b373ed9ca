#pragma once

#include <string>
#include <vector>

#include <fusedstep/results/advice.hpp>
#include <fusedstep/suite/bench/timer.hpp>
#include <fusedstep/suite/cases/case.hpp>
#include <fusedstep/suite/job/job.hpp>
#include <fusedstep/suite/train/trace_options.hpp>

namespace fusedstep::suite {

class CheckpointPolicy;

/// Slows cases on purpose, to test the regression gate.
struct PlantedSlowdown {
  double share = 0;        ///< The added time, as a fraction of each operation's own.
  std::string where = {};  ///< The id of a case, or empty for all.
};

struct RunOptions {
  /// With no samples, cases are only checked.
  TimingOptions timing = {};
  /// How often each case is checked, each time from the start.
  int checks = 1;
  /// Where the report is saved, after each case. Empty for nowhere.
  std::string out = {};
  /// Where Google Benchmark's JSON is written, at the end. Empty for nowhere.
  std::string benchmark_out = {};
  /// Whether to keep the right cases of the report that `out` already holds.
  bool resume = false;
  /// Whether a file that is already at `out` is kept under another name, as for a default name.
  bool keep_earlier_out = false;
  std::optional<results::AdviceRequest> advice = {};
  TraceOptions tracing = {};
  /// Where the one training is saved, if anywhere.
  CheckpointPolicy* checkpoints = nullptr;
  /// Where the one training's final weights are written. Empty for nowhere.
  std::string weights = {};
  PlantedSlowdown slowdown = {};
  /// Where a tuner of the machine keeps what it finds. Empty for nowhere.
  std::string profile = {};
  /// Whether a file that is already at `profile` is kept under another name.
  bool keep_earlier_profile = false;
};

/// Collective. Returns the first rank's `Case::unmet_requirement` that is not empty, or else "".
std::string first_unmet_requirement(const Ranks& ranks, const Case& definition);

/// Collective. Checks and times one case. Within another case, it must be given no samples.
results::CaseResult run_case(const Job& job, const Case& definition, const RunOptions& options);

/// Returns `results::exit_code_of(cases)`, except that a training that a signal stopped gives
/// `stopped`.
ExitCode outcome_of(const std::vector<results::CaseResult>& cases);

/// Collective. Checks and times each case, and prints the table.
ExitCode run_cases(const Job& job, const std::vector<Case>& cases, boost::json::object context,
                   const RunOptions& options);

}  // namespace fusedstep::suite
