#pragma once

#include <fusedstep/suite/cli/command_line.hpp>

namespace fusedstep::suite {

/// Collective. All input is checked, on all ranks, before any long work.
ExitCode run_command(const Ranks& ranks, const CommandLine& line);

/// Collective: `fusedstep info`.
void print_info(const Job& job, const CommandLine& line);

/// Not collective. Returns whether all that it has read is whole.
bool print_inspection(const CommandLine& line);

}  // namespace fusedstep::suite
