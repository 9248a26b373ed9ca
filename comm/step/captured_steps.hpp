#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include <fusedstep/comm/distributed_optimizer.hpp>
#include <fusedstep/kernels/core/buffer.hpp>

namespace fusedstep::detail {

/// Counts what a distributed optimizer has done so far.
struct StepCounters {
  std::int64_t steps = 0, samples = 0;
  std::int64_t exchanges = 0;  ///< The steps that were not part of a local warm-up.
};

/// What the host knows of one step, and where it can read the rest.
struct StepOutcome {
  StepSummary summary = {};
  /// The result of the exchange whose overflow flag `summary` does not show yet.
  std::optional<ExchangeResult> unread_result = {};

  /// Completes the summary. It waits for the device if the overflow check ran there.
  void read();
};

/// Keeps track of the steps that were captured in graphs. The host does not see their replays, so
/// each has a kernel that counts it, and that notes it as the last step. Until the first capture,
/// this class launches nothing and never waits. After it, the functions that read wait.
class CapturedSteps {
 public:
  explicit CapturedSteps(Executor executor);

  bool any() const { return !outcomes_.empty(); }

  /// Adds the step that is being captured, which counts only if it has samples. Returns its
  /// outcome, which stays at its address.
  StepOutcome& add(std::int64_t samples);
  /// Notes that the last step is one that was not captured.
  void note_plain_step();

  /// Returns the outcome of the step that was replayed last, or null if a plain one has followed.
  const StepOutcome* read_last() const;
  /// Returns how many steps have been replayed in all.
  std::int64_t read_replays() const;
  /// Returns `plain` plus what has been replayed since the last `restart_counters`.
  StepCounters read_total(const StepCounters& plain) const;
  void restart_counters();

 private:
  struct Words {
    std::uint64_t steps, samples;
    std::uint64_t last;  ///< The position in `outcomes_` counted from 1, or 0 for a plain step.
  };

  Words read() const;

  Executor executor_;
  Buffer words_;
  Words at_restart_{};
  std::deque<StepOutcome> outcomes_;
};

}  // namespace fusedstep::detail
