#pragma once

#include <algorithm>
#include <chrono>

namespace fusedstep::detail {

/// Measures how long a rank has waited for a message. A long pause between two polls was spent on
/// the caller's own work, while other ranks may have waited for this one, so it counts for at most
/// a quarter of the time-out.
class Stopwatch {
 public:
  /// Returns whether the wait has lasted longer than `timeout` seconds. A time-out of 0 never
  /// passes.
  bool is_past(double timeout) {
    if (timeout == 0) return false;
    const Clock::time_point now = Clock::now();
    if (last_ != Clock::time_point())
      seconds_ += std::min(std::chrono::duration<double>(now - last_).count(), timeout / 4);
    last_ = now;
    return seconds_ > timeout;
  }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point last_;
  double seconds_ = 0;
};

}  // namespace fusedstep::detail
