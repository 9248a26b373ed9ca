#pragma once

#include <CLI/CLI.hpp>

#include <fusedstep/suite/cli/command_line.hpp>

namespace fusedstep::suite {

/// To a command that has the flags of a job.
void add_accept_flags(CLI::App& command, CommandLine& line);

/// Once the flags have been read.
void settle_accept_defaults(const CLI::App& command, CommandLine& line);

}  // namespace fusedstep::suite
