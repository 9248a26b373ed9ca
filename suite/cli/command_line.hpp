#pragma once

#include <optional>
#include <string>
#include <vector>

#include <fusedstep/suite/bench/plan.hpp>
#include <fusedstep/suite/bench/runner.hpp>
#include <fusedstep/suite/job/job.hpp>

namespace fusedstep::suite {

/// What the user asked for.
struct CommandLine {
  std::vector<std::string> words;
  /// The help or the version, if that is all that was asked for.
  std::string answer;

  std::string command;
  JobOptions job;
  RunOptions run;
  /// The cases of `optim`, `comm`, `step` or `train`.
  std::optional<PlanEntry> entry;
  /// The plan of `run`, the case of `replay`, or the model of `info`.
  std::string subject;
  /// The second trace of `diff`, whose first is the subject.
  std::string other;
  std::string filter;
  bool list = false;
  bool json = false;
};

/// Throws `std::invalid_argument` for bad usage.
CommandLine parse_command_line(int argc, const char* const* argv);

}  // namespace fusedstep::suite
