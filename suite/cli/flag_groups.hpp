#pragma once

#include <string>

#include <CLI/CLI.hpp>

#include <fusedstep/suite/cli/command_line.hpp>

// Groups of flags that several commands take. Each target must outlive the parsing.
namespace fusedstep::suite {

/// The default of `--samples` for each trial of `tune kernel` and `tune comm`.
inline constexpr int default_trial_samples = 3;

void add_job_options(CLI::App& app, CommandLine& line);
void add_check_option(CLI::App& app, RunOptions& run);
/// Adds the flags for timing, and that of `add_check_option`.
void add_timing_options(CLI::App& app, RunOptions& run);
/// Adds the flags that Google Benchmark's users know, such as `--benchmark_filter`.
void add_google_benchmark_options(CLI::App& app, CommandLine& line);
void add_slowdown_options(CLI::App& app, RunOptions& run);
void add_trace_options(CLI::App& app, TraceOptions& tracing);
void add_saving_options(CLI::App& app, SavingOptions& saving);
void add_message_size_options(CLI::App& app, MessageSizes& sizes);

/// Adds the plan's name, the flags that select its cases, and the timing options.
void add_plan_options(CLI::App& app, CommandLine& line, const char* resume_help);
/// After parsing, fills in the default plan, and `default_out` unless cases are only listed.
void apply_plan_defaults(CommandLine& line, const std::string& default_out);

}  // namespace fusedstep::suite
