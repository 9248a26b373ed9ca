#pragma once

#include <fusedstep/suite/cli/command_line.hpp>

namespace fusedstep::suite {

/// Collective. All input is checked, on all ranks, before any long work.
ExitCode run_command(const Ranks& ranks, const CommandLine& line);

/// Collective: `fusedstep info`.
void print_info(const Job& job, const CommandLine& line);

}  // namespace fusedstep::suite
