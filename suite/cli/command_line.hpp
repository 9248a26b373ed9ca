#pragma once

#include <optional>
#include <string>
#include <vector>

#include <fusedstep/suite/accept/options.hpp>
#include <fusedstep/suite/bench/runner.hpp>
#include <fusedstep/suite/job/job.hpp>
#include <fusedstep/suite/plans/plan.hpp>
#include <fusedstep/suite/sweep/options.hpp>
#include <fusedstep/suite/train/saving_options.hpp>

namespace fusedstep::suite {

/// What the user asked for.
struct CommandLine {
  std::vector<std::string> words;
  /// The help or the version, if that is all that was asked for.
  std::string answer;

  std::string command;
  JobOptions job;
  RunOptions run;
  SavingOptions saving;
  SweepOptions sweep;
  AcceptOptions accept;
  std::string profile;
  /// The cases of a command that is a kind of case.
  std::optional<PlanEntry> entry;
  /// The plan of `run` or `sweep`, the case of `replay`, the model of `info`, or the file of
  /// `inspect`.
  std::string subject;
  /// The second trace of `diff`, whose first is the subject.
  std::string other;
  /// The outputs whose names the user did not give.
  std::vector<std::string> default_outputs;
  std::string filter;
  bool list = false;
  /// Whether a case that this machine cannot run is skipped, as in a built-in plan.
  bool may_skip = false;
  bool json = false;
};

/// Throws `std::invalid_argument` for bad usage.
CommandLine parse_command_line(int argc, const char* const* argv);

}  // namespace fusedstep::suite
