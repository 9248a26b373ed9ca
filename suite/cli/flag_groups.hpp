#pragma once

#include <optional>

#include <CLI/CLI.hpp>

#include <fusedstep/suite/cli/command_line.hpp>

// Flags that commands take together. Each target must outlive the parsing.
namespace fusedstep::suite {

void add_job_options(CLI::App& app, CommandLine& line);
void add_check_option(CLI::App& app, RunOptions& run);
/// With the flag for checks.
void add_timing_options(CLI::App& app, RunOptions& run);
void add_slowdown_options(CLI::App& app, RunOptions& run);
void add_trace_options(CLI::App& app, TraceOptions& tracing);
void add_saving_options(CLI::App& app, SavingOptions& saving);
void add_advice_options(CLI::App& app, std::optional<results::AdviceRequest>& advice);
void add_parameter(CLI::App& app, const Parameter& parameter, boost::json::object& axes);

/// Message sizes as nccl-tests takes them.
struct SizeSweep {
  std::optional<std::int64_t> least, most, step_factor;
  int gpus = 1;

  void add_options(CLI::App& app);
  void fill(boost::json::object& axes) const;
};

}  // namespace fusedstep::suite
