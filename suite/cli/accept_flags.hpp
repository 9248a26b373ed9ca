#pragma once

#include <CLI/CLI.hpp>

#include <fusedstep/suite/cli/command_line.hpp>

// The command line of `accept`. `Subcommand` says when each function is called.
namespace fusedstep::suite {

void add_accept_flags(CLI::App& command, CommandLine& line);
void apply_accept_defaults(const CLI::App& command, CommandLine& line);

}  // namespace fusedstep::suite
