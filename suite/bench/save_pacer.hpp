#pragma once

#include <chrono>
#include <cstddef>
#include <functional>

namespace fusedstep::suite {

/// Limits how often a growing report is saved, since saving it after every case takes quadratic
/// time. Past the first hundred cases, saving takes at most about a tenth of the time.
class SavePacer {
 public:
  /// Calls `save` unless the last save was too recent. The report has `cases` cases by now.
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
