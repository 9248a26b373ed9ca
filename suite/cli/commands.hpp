#pragma once

#include <fusedstep/suite/cli/command_line.hpp>

// What the commands do. Each `run_` function is collective, and checks all input on all ranks
// before any long work.
namespace fusedstep::suite {

/// Runs whichever command `line` has, or prints its help.
ExitCode run_command(const Ranks& ranks, const CommandLine& line);

/// Runs the cases of a plan, or those that the flags of a kind of case give.
ExitCode run_benchmarks(const Ranks& ranks, const CommandLine& given);
ExitCode run_sweep_command(const Ranks& ranks, const CommandLine& line);
ExitCode run_replay_command(const Ranks& ranks, const CommandLine& line);
ExitCode run_reproduce_command(const Ranks& ranks, const CommandLine& line);
ExitCode run_verify_command(const Ranks& ranks, const CommandLine& line);
ExitCode run_accept_command(const Ranks& ranks, const CommandLine& line);
ExitCode run_diff_command(const Ranks& ranks, const CommandLine& line);
ExitCode run_inspect_command(const Ranks& ranks, const CommandLine& line);
ExitCode run_info_command(const Ranks& ranks, const CommandLine& line);

/// Not collective. Describes a checkpoint or a folder of them, and returns whether all are whole.
bool print_inspection(const CommandLine& line);

}  // namespace fusedstep::suite
