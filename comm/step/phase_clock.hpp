#pragma once

#include <chrono>
#include <utility>

#include <fusedstep/comm/distributed_optimizer.hpp>

namespace fusedstep::detail {

/// Adds up the time that steps spend in each phase, while it is turned on.
class PhaseClock {
 public:
  explicit PhaseClock(Executor executor) : executor_(std::move(executor)) {}

  void turn(bool on) { on_ = on; }
  bool is_on() const { return on_; }
  const PhaseTimes& times() const { return times_; }

  /// Runs `work` and adds its time to a phase, less any time that `work` adds to phases itself.
  template <class Work>
  void charge(double PhaseTimes::* phase, const Work& work) {
    const double start = on_ ? now() - times_.total() : 0;
    work();
    if (on_) times_.*phase += now() - times_.total() - start;
  }

  /// An exchange counts as waiting while it runs. When it has ended, this moves the time of its
  /// codec to the phase `encode`.
  void move_codec_time(const StageTimes& stages) {
    if (!on_) return;
    times_.wait -= stages.codec();
    times_.encode += stages.codec();
  }

 private:
  double now() const {
    executor_.fence();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - made_).count();
  }

  Executor executor_;
  bool on_ = false;
  PhaseTimes times_;
  std::chrono::steady_clock::time_point made_ = std::chrono::steady_clock::now();
};

}  // namespace fusedstep::detail
