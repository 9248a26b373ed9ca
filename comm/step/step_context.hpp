#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <fusedstep/comm/step/gradient_exchange.hpp>
#include <fusedstep/comm/step/replica_check.hpp>
#include <fusedstep/comm/step/step_stats.hpp>

namespace fusedstep::detail {

/// Holds what every `StepStrategy` works with, and does the parts that all their steps have: adding
/// up the workers' sums, counting the step, and updating the weights with a mean.
///
/// The functions that add up or compare are collective and take one round of small messages. In the
/// same round the ranks compare their settings, and if those differ, all throw.
class StepContext {
 public:
  /// Building it is collective, and checks `asked` on all ranks.
  StepContext(Optimizer optimizer, const std::shared_ptr<Transport>& ranks, const Strategy& asked);
  StepContext(const StepContext&) = delete;
  StepContext& operator=(const StepContext&) = delete;

  /// Whether the next step exchanges gradients.
  bool distributed() const { return counters.samples >= settings.distribute_after_samples; }
  /// Returns buffers for one step of this rank's workers. They take memory only once they are used.
  GradientSlot make_slot() const;

  /// Returns the samples, loss and metric of all workers, and drops from `trained` each parameter
  /// for which no worker has a gradient. `has_pending_mean` is compared among the ranks.
  BatchSums sum_batches(std::span<const WorkerBatch> local, bool has_pending_mean = false);
  /// These two do the same in two rounds, for a step whose loss is known only at its end.
  std::int64_t sum_samples(std::span<const WorkerBatch> local);
  BatchSums sum_scores(std::span<const WorkerBatch> local, std::int64_t samples);
  /// Only compares the ranks, before a step of `own_samples` that each takes by itself.
  void compare_ranks(std::int64_t own_samples);

  /// Starts the summary of a step and counts the step. Returns false if it has no samples.
  bool record_step(const BatchSums& sums);
  /// Compares the ranks, and starts the summary of a call of `finish`.
  void record_finish(bool has_pending_mean = false);
  /// Updates the weights with the slot's pending mean, if it has one. After an overflow it only
  /// lets a dynamic loss scale back off.
  void apply(GradientSlot& slot);

  /// Returns the last step's summary. It waits for the device if the overflow check ran there.
  const StepSummary& last_summary();
  /// Returns the means of the last call of `apply` that had any, or null.
  const MeanBuffer* last_means() const { return last_means_; }

  Optimizer inner;
  const std::shared_ptr<Transport> transport;
  /// The caller's settings, with their defaults filled in.
  const Strategy settings;
  /// These leave out the replays of graphs, which `captured` counts.
  StepCounters counters;
  CapturedSteps captured;
  /// Whether each parameter is trained in the present step, rather than frozen or left alone.
  std::vector<bool> trained;
  PhaseClock clock;
  GradientExchange exchange;
  ReplicaCheck replicas;

 private:
  BatchSums sum(std::span<const WorkerBatch> local, StepStats wanted, const NextCall& call);
  /// Starts an empty outcome for a step that has these samples.
  void begin_outcome(std::int64_t samples);

  StepStatsReducer stats_;
  /// The outcomes of the last step that was not captured, and of the replay that was read last.
  StepOutcome plain_, replayed_;
  StepOutcome* present_ = &plain_;  ///< The outcome that the present step fills in.
  const MeanBuffer* last_means_ = nullptr;
};

}  // namespace fusedstep::detail
