#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <fusedstep/suite/job/stop_signal.hpp>

namespace fusedstep::suite {

/// The prefix of this program's error messages.
inline constexpr std::string_view error_prefix = "fusedstep: error: ";

/// A process to start.
struct Command {
  std::vector<std::string> words;  ///< The program and its arguments.
  /// The CPUs that it may run on. If this is empty, it gets all that this process may use.
  std::set<int> cpus = {};
  /// Variables to add to the environment that it inherits.
  std::map<std::string, std::string> environment = {};
  std::set<std::string> unset = {};  ///< Variables to remove from that environment.
};

/// How a process ended, and what it printed.
struct ProcessResult {
  /// `killed` means by a signal, and `stopped` that the caller of `run_processes` asked to stop.
  enum class Termination : std::uint8_t { exited, killed, timed_out, stopped };

  Termination termination;
  int number = 0;  ///< The exit code or the signal.
  /// The first MiB of its standard output and of its standard error.
  std::string output = {}, errors = {};

  bool succeeded() const { return termination == Termination::exited && number == 0; }
  /// Returns this program's error message if the process printed one, and otherwise the start of
  /// what the launcher and libraries printed.
  std::string error_message() const;
  /// Returns a sentence on why the process gave no result. `otherwise` is the reason if it exited
  /// with 0.
  std::string explain(double timeout, std::string_view otherwise) const;
};

/// Returns the executable that a shell would run for this name, or an empty string.
std::string find_program(const std::string& name);

/// Returns the path of the running executable.
std::string own_executable();

/// Runs the commands at the same time, without a shell, each in its own process group, and returns
/// when all have ended. Those that still run are terminated after `timeout` seconds, unless that is
/// 0, or as soon as `should_stop` returns true. They also get SIGTERM if this process dies. A
/// command that cannot be started exits with 127, as in a shell.
std::vector<ProcessResult> run_processes(
    const std::vector<Command>& commands, double timeout,
    const std::function<bool()>& should_stop = stop_was_signalled);

}  // namespace fusedstep::suite
