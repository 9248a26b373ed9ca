#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <fusedstep/results/outputs.hpp>
#include <fusedstep/suite/cli/command_line.hpp>

namespace fusedstep::suite {

/// What a command writes and reads, beyond what its command line says.
struct CommandFiles {
  results::OutputKind out_kind = results::OutputKind::report;  ///< What `--out` gets.
  std::vector<std::string> inputs = {};
  std::string checkpoint_folder = {};  ///< A folder whose checkpoints are inputs, if any.
  std::size_t cases = 0;               ///< The number of cases. A trace or a profile holds one.
};

/// Collective. Refuses an output that would overwrite an input, another output or a file of another
/// kind.
void require_safe_outputs(const Ranks& ranks, const CommandLine& line,
                          const CommandFiles& files = {});

}  // namespace fusedstep::suite
