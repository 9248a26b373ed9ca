#pragma once

#include <chrono>

namespace fusedstep::suite {

/// A time limit that starts when it is constructed. It also serves as a stopwatch.
class Deadline {
 public:
  explicit Deadline(double seconds) : seconds_(seconds) {}
  /// Returns the deadline of a --timeout, where 0 means no limit.
  static Deadline of_timeout(double seconds) { return Deadline(seconds == 0 ? 1e18 : seconds); }

  double elapsed() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }
  double left() const { return seconds_ - elapsed(); }
  bool has_passed() const { return left() <= 0; }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double seconds_;
};

}  // namespace fusedstep::suite
