#pragma once

#include <CLI/CLI.hpp>

#include <fusedstep/suite/cli/command_line.hpp>

// The command line of `sweep`. `Subcommand` says when each function is called.
namespace fusedstep::suite {

void add_sweep_flags(CLI::App& command, CommandLine& line);
/// Fills in the defaults, and collects the flags that are passed on to each launch.
void apply_sweep_defaults(const CLI::App& command, CommandLine& line);

}  // namespace fusedstep::suite
