#pragma once

#include <chrono>
#include <cstddef>
#include <functional>

namespace fusedstep::suite {

/// Saving a whole report after each case costs the square of the cases. So past the first hundred,
/// a save waits until ten times as long as the last one took has gone by.
class SavePacer {
 public:
  void offer(std::size_t cases, const std::function<void()>& save) {
    const Clock::time_point start = Clock::now();
    if (cases > 100 && start < due_) return;
    save();
    due_ = start + 11 * (Clock::now() - start);
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point due_;
};

}  // namespace fusedstep::suite
