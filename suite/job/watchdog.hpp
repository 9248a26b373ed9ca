#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

namespace fusedstep::suite {

/// Ends the process, and with it the job, if one of MPI's own blocking calls outlasts the time-out.
/// Its thread makes no MPI call.
class Watchdog {
 public:
  /// A `timeout` of 0 seconds turns the watchdog off. `processes` has the id of each rank's process
  /// if that is on this host, and 0 otherwise.
  Watchdog(double timeout, int rank, std::vector<int> processes);

  /// Runs `call` under the time-out. The error message refers to it as `name`.
  template <class Call>
  void during(const char* name, const Call& call) {
    struct Leave {
      std::atomic<const char*>& current;
      ~Leave() { current.store(nullptr, std::memory_order_relaxed); }
    } const leave{current_};
    calls_.store(calls_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    current_.store(name, std::memory_order_release);
    call();
  }

 private:
  std::atomic<const char*> current_ = nullptr;
  std::atomic<std::uint64_t> calls_ = 0;
  std::jthread thread_;
};

}  // namespace fusedstep::suite
