#pragma once

#include <CLI/CLI.hpp>

#include <fusedstep/suite/cli/command_line.hpp>

// The command line of `reproduce`. `Subcommand` says when each function is called.
namespace fusedstep::suite {

void add_reproduce_flags(CLI::App& command, CommandLine& line);
void apply_reproduce_defaults(const CLI::App& command, CommandLine& line);

}  // namespace fusedstep::suite
