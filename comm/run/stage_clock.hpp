#pragma once

#include <chrono>
#include <utility>

#include <fusedstep/comm/collective.hpp>

namespace fusedstep::detail {

/// Measures the time that a call spends in each stage, while it is turned on.
class StageClock {
 public:
  explicit StageClock(Executor executor) : executor_(std::move(executor)) {}

  void turn(bool on) { on_ = on; }
  bool is_on() const { return on_; }

  void begin_call() {
    if (on_) times = {};
  }

  /// Discards the time since the last charge, which the caller spent outside the call.
  void resume() {
    if (on_) lap();
  }

  /// Adds the time since the last charge to a stage. It waits for the device.
  void charge(double StageTimes::* stage) {
    if (on_) times.*stage += lap();
  }

  StageTimes times;

 private:
  using Clock = std::chrono::steady_clock;

  double lap() {
    executor_.fence();
    const Clock::time_point now = Clock::now();
    return std::chrono::duration<double>(now - std::exchange(last_, now)).count();
  }

  Executor executor_;
  bool on_ = false;
  Clock::time_point last_;
};

}  // namespace fusedstep::detail
