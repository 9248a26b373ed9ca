#pragma once

#include <algorithm>
#include <chrono>

namespace fusedstep::detail {

/// The time that one wait has taken. A long pause between two looks was the caller's own, during
/// which the other ranks may have been waiting for this one, so it counts only in part.
class Stopwatch {
 public:
  /// Takes a look. A `timeout` of 0 is none.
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
