#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>

#include <fmt/core.h>

#include <fusedstep/results/files.hpp>
#include <fusedstep/suite/job/failure.hpp>
#include <fusedstep/suite/job/watchdog.hpp>

namespace fusedstep::suite {

Watchdog::Watchdog(double timeout, int rank, std::string others) {
  if (timeout == 0) return;
  thread_ =
      std::jthread([this, timeout, rank, others = std::move(others)](const std::stop_token& stop) {
        // It counts its own looks, so that a job that was suspended as a whole loses no time.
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
          results::print_aside(
              fmt::format("fusedstep: error: rank {}: timed out after {} s in {}, waiting for {}\n",
                          rank, timeout, call, others));
          std::_Exit(static_cast<int>(ExitCode::failure));
        }
      });
}

}  // namespace fusedstep::suite
