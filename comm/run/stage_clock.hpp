#pragma once

#include <chrono>
#include <utility>

#include <fusedstep/comm/collective.hpp>

namespace fusedstep::detail {

/// Gives the time that passes to the stages, while it is on.
class StageClock {
 public:
  explicit StageClock(Executor executor) : executor_(std::move(executor)) {}

  void turn(bool on) { on_ = on; }

  void begin_call() {
    if (on_) times = {};
  }

  /// The time since the last lap was the caller's own.
  void resume() {
    if (on_) lap();
  }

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
