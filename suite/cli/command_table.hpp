#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include <fusedstep/suite/cli/command_line.hpp>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace fusedstep::suite {

/// One command of the program.
struct Subcommand {
  /// A name of two words, such as "tune lr", is a command within an earlier row.
  std::string_view name;
  std::string_view help;
  std::string_view example;
  /// Adds the command's flags and arguments, which write to the `CommandLine` when they are parsed.
  std::function<void(CLI::App&, CommandLine&)> add_flags = {};
  /// Runs after parsing, and fills in the defaults that are this command's own.
  std::function<void(const CLI::App&, CommandLine&)> apply_defaults = {};
  /// Collective. It is null in a row that only groups others, or that is only listed in `--help`.
  ExitCode (*run)(const Ranks&, const CommandLine&) = nullptr;
};

/// Returns all commands, in the order of `--help`. Each kind of case is one of them.
const std::vector<Subcommand>& command_table();

}  // namespace fusedstep::suite
