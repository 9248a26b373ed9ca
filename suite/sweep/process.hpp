#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fusedstep::suite {

struct ProcessEnd {
  enum class Way : std::uint8_t { exited, killed, timed_out, stopped };

  Way way;
  int number = 0;  ///< The exit code or the signal.
};

/// Runs a program with exactly these arguments, in a process group of its own, with all its output
/// in the file `log`. The group is ended after `timeout` seconds, unless that is 0, and on a stop
/// signal. If this process is killed, the program is told to end.
ProcessEnd run_process(const std::vector<std::string>& words, const std::string& log,
                       double timeout);

}  // namespace fusedstep::suite
