#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <string>

#include <fmt/core.h>

#include <fusedstep/results/files.hpp>
#include <fusedstep/results/scratch.hpp>
#include <fusedstep/suite/job/failure.hpp>
#include <fusedstep/suite/job/watchdog.hpp>

namespace fusedstep::suite {

namespace {

/// Returns whether a process is stopped, dead, or stuck in the kernel.
bool cannot_run(int process) {
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), line);
  const std::size_t name_end = line.rfind(") ");
  return name_end == std::string::npos || line.find_first_of("RS", name_end) != name_end + 2;
}

/// Names the rank that the others are probably waiting for. MPI cannot be asked, so this inspects
/// only the processes on this host.
std::string who_is_missing(int rank, const std::vector<int>& processes) {
  if (processes.size() == 2) return fmt::format("rank {}", 1 - rank);
  for (int other = 0; other < std::ssize(processes); ++other) {
    if (other != rank && processes[other] != 0 && cannot_run(processes[other]))
      return fmt::format("rank {}, which is not running", other);
  }
  return "a rank that prints no such line";
}

}  // namespace

Watchdog::Watchdog(double timeout, int rank, std::vector<int> processes) {
  if (timeout == 0) return;
  thread_ = std::jthread(
      [this, timeout, rank, processes = std::move(processes)](const std::stop_token& stop) {
        // The thread adds up its own pauses instead of reading a clock, so that suspending the
        // whole job does not count towards the time-out.
        const double pause = std::clamp(timeout / 8, 0.01, 5.0);
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any sleeper;
        std::uint64_t seen = 0;
        for (double waited = 0; !stop.stop_requested();) {
          sleeper.wait_for(lock, stop, std::chrono::duration<double>(pause), [] { return false; });
          const char* const call = current_.load(std::memory_order_acquire);
          const std::uint64_t calls = calls_.load(std::memory_order_relaxed);
          waited = call != nullptr && calls == seen ? waited + pause : 0;
          seen = calls;
          if (waited < timeout) continue;
          results::print_to_stderr(
              fmt::format("fusedstep: error: rank {}: timed out after {} s in {}, waiting for {}\n",
                          rank, timeout, call, who_is_missing(rank, processes)));
          results::remove_scratch_paths();
          // The other ranks get time to print their errors before the launcher ends them.
          std::this_thread::sleep_for(std::chrono::duration<double>(2 * pause));
          std::_Exit(static_cast<int>(ExitCode::failure));
        }
      });
}

}  // namespace fusedstep::suite
