#pragma once

#include <span>
#include <string_view>

#include <fusedstep/suite/cli/results/output_flags.hpp>

// The commands that read reports. They use neither MPI nor Kokkos.
namespace fusedstep::suite {

/// One row of the table of these commands.
struct ResultCommand {
  std::string_view name, help, example;
  OutputSpec output;
  /// Adds the command's arguments, apart from those that choose its outputs.
  void (*add_flags)(CLI::App& app, ResultRequest& request);
  /// Runs the command, and returns its exit code.
  int (*run)(const ResultRequest& request);
};

std::span<const ResultCommand> result_commands();

/// Parses a whole command line, runs its command, and returns the exit code. Errors are printed,
/// not thrown.
int run_result_command(int argc, const char* const* argv);

}  // namespace fusedstep::suite
