#pragma once

#include <functional>
#include <string>

#include <fusedstep/suite/cases/job_facts.hpp>
#include <fusedstep/suite/cases/runner.hpp>
#include <fusedstep/suite/tune/settings_search.hpp>

namespace fusedstep::suite {

/// The benchmark on which a tuner tries the knobs of a job.
struct TunedBenchmark {
  std::string part;  ///< Which knobs are tried: "kernel" or "comm".
  /// The benchmark with the job's own knobs. Holding it keeps its model loaded between trials.
  Case untuned;
  /// Defines the benchmark again, for a job with other knobs.
  std::function<Case(const JobFacts&)> define;
};

/// Collective. Searches for the fastest values of the knobs, checks that they change no bit, fills
/// in `result`, and writes the profile that `run` names. Returns what is wrong with the result, or
/// an empty string.
std::string tune_machine(const Job& job, const TunedBenchmark& benchmark,
                         const tune::SettingsOptions& search, const RunOptions& run,
                         results::CaseResult& result);

}  // namespace fusedstep::suite
