#pragma once

#include <chrono>

namespace fusedstep::suite {

class Deadline {
 public:
  explicit Deadline(double seconds) : seconds_(seconds) {}
  /// As a time-out is given: 0 is never.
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
