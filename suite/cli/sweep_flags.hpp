#pragma once

#include <CLI/CLI.hpp>

#include <fusedstep/suite/sweep/options.hpp>

namespace fusedstep::suite {

/// Call it once the command has the flags of a job. It gives two of them a sweep's meaning.
void add_sweep_flags(CLI::App& command, SweepOptions& sweep);

/// After parsing: notes the flags that each launch is to be given.
void collect_passed_flags(const CLI::App& command, SweepOptions& sweep);

}  // namespace fusedstep::suite
