#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <fusedstep/suite/accept/options.hpp>
#include <fusedstep/suite/cases/runner.hpp>
#include <fusedstep/suite/job/job.hpp>
#include <fusedstep/suite/plans/plan.hpp>
#include <fusedstep/suite/reproduce/options.hpp>
#include <fusedstep/suite/sweep/options.hpp>
#include <fusedstep/suite/train/saving_options.hpp>

namespace fusedstep::suite {

struct Subcommand;

/// A range of message sizes, as nccl-tests takes it.
struct MessageSizes {
  std::optional<std::int64_t> least, most, step_factor;
  int gpus = 1;
};

/// What the user asked for.
struct CommandLine {
  std::vector<std::string> words;
  /// The help or the version, if that is all that was asked for.
  std::string answer;
  /// The row in the table of commands. It may be null if there is an `answer`.
  const Subcommand* command = nullptr;

  JobOptions job;
  /// Whether a case's command has `--seed`. A resumed training otherwise keeps its own.
  bool has_seed = false;
  RunOptions run;
  SavingOptions saving;
  SweepOptions sweep;
  AcceptOptions accept;
  ReproduceOptions reproduce;
  MessageSizes message_sizes;
  std::string profile;
  /// The cases that the flags give, if the command is a kind of case. Otherwise its kind is null.
  PlanEntry entry{.kind = nullptr};
  /// The plan of `run` or `sweep`, the case of `replay`, the model of `info`, the file of
  /// `inspect` or `reproduce`, or the first trace of `diff`.
  std::string subject;
  /// The second trace of `diff`.
  std::string other;
  std::string filter;
  std::string benchmark_filter;
  bool list = false;
  /// Whether a case that this machine cannot run is skipped, as in a built-in plan.
  bool may_skip = false;
  bool json = false;
};

/// Throws `std::invalid_argument` for bad usage.
CommandLine parse_command_line(int argc, const char* const* argv);

}  // namespace fusedstep::suite
