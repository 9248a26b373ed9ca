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

/// What starts the program's own errors.
inline constexpr std::string_view own_error = "fusedstep: error: ";

struct Command {
  std::vector<std::string> words;
  std::set<int> cpus = {};  ///< By default, all that this process's threads may use.
  std::map<std::string, std::string> environment = {};  ///< Beside this process's.
  std::set<std::string> unset = {};  ///< Variables of this process that it does not inherit.
};

struct ProcessEnd {
  enum class Way : std::uint8_t { exited, killed, timed_out, stopped };

  Way way;
  int number = 0;  ///< The exit code or the signal.
  /// The first MiB of each.
  std::string output = {}, errors = {};

  bool succeeded() const { return way == Way::exited && number == 0; }
  /// This program's own error, whole, or else the first of what others have said.
  std::string complaint() const;
  /// Why it left no result. `otherwise` is for one that exited with 0.
  std::string explain(double timeout, std::string_view otherwise) const;
};

/// The file that a shell would run for this name, or nothing.
std::string find_program(const std::string& name);

/// The file of this program.
std::string own_program();

/// Runs programs side by side with exactly these arguments, each in a process group of its own.
/// Those that are left are ended after `timeout` seconds, unless that is 0, and as `stopped` once
/// `give_up` holds. If this process is killed, they are told to end. One that cannot be started
/// ends with 127, as in a shell.
std::vector<ProcessEnd> run_processes(const std::vector<Command>& commands, double timeout,
                                      const std::function<bool()>& give_up = stop_was_signalled);

}  // namespace fusedstep::suite
