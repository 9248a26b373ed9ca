#pragma once

#include <CLI/CLI.hpp>

#include <fusedstep/suite/cli/command_line.hpp>

// The command line of a kind of case.
namespace fusedstep::suite {

/// Adds a flag for each option of `kind`, and the groups of flags that its role calls for.
void add_case_flags(CLI::App& command, const CaseKind& kind, CommandLine& line);

/// Completes `line.entry` after parsing, with the values that the command runs by default.
void apply_case_defaults(const CLI::App& command, const CaseKind& kind, CommandLine& line);

}  // namespace fusedstep::suite
