#pragma once

#include <chrono>
#include <utility>

#include <fusedstep/comm/distributed_optimizer.hpp>

namespace fusedstep::detail {

/// Adds up the time of each phase, while it is on.
class PhaseClock {
 public:
  explicit PhaseClock(Executor executor) : executor_(std::move(executor)) {}

  /// Runs `work`. What that charges to other phases is not counted again.
  template <class Work>
  void charge(double PhaseTimes::* phase, const Work& work) {
    const double start = on ? now() - times.total() : 0;
    work();
    if (on) times.*phase += now() - times.total() - start;
  }

  /// An exchange is charged as waiting, until it has ended and says how much was the codec's.
  void credit_codec(const StageTimes& stages) {
    if (!on) return;
    times.wait -= stages.codec();
    times.encode += stages.codec();
  }

  bool on = false;
  PhaseTimes times;

 private:
  double now() const {
    executor_.fence();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - made_).count();
  }

  Executor executor_;
  std::chrono::steady_clock::time_point made_ = std::chrono::steady_clock::now();
};

}  // namespace fusedstep::detail
