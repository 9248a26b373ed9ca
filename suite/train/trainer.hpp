#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/core/region.hpp>
#include <fusedstep/suite/train/curves.hpp>
#include <fusedstep/suite/train/task.hpp>

namespace fusedstep::suite {

/// This rank's part of a training. It owns the weights, the task that computes their gradients and
/// the distributed optimizer, and takes one step at a time. Building it and its steps are
/// collective.
class Trainer {
 public:
  /// The job and the recipe must outlive the trainer.
  Trainer(const Job& job, const TrainRecipe& recipe);
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;

  /// Returns an upper estimate of the memory that a trainer takes on this rank.
  static double bytes_needed(const Ranks& ranks, const TrainRecipe& recipe);

  const TrainRecipe& recipe() const { return recipe_; }
  /// Takes over the optimizer's step count. Call it after the optimizer has been resumed.
  void sync_with_optimizer();
  std::int64_t steps_done() const { return steps_done_; }
  /// Computes the next batch's gradients, exchanges them and updates the weights. With overlap, the
  /// exchange starts while the backward pass goes on.
  const StepSummary& step();
  /// Takes a step as `step` does, and also returns what the curves and the monitor show of it.
  std::pair<StepSummary, StepTotals> step_with_totals();
  /// Applies the last gradients of an asynchronous training.
  const StepSummary& finish();
  /// Returns the sum of the losses that this rank's workers will have in the next step. It takes as
  /// long as that step's compute, is not collective, and changes nothing but `batches()`.
  double next_loss();

  Task& task() { return *task_; }
  DistributedOptimizer& optimizer() { return optimizer_; }
  /// Returns the gradients and sums of this rank's workers in the last step.
  const std::vector<WorkerBatch>& batches() const { return batches_; }
  const std::vector<Tensor>& weights() const { return weights_; }
  /// Returns the tensors that a digest covers: each weight's fp32 master, or else the weight
  /// itself.
  std::vector<Tensor> digest_tensors() const;
  /// Returns the number of workers on each rank.
  const std::vector<int>& deal() const { return deal_; }
  /// Returns the time in each phase, summed over all steps so far.
  PhaseTimes phases() const;

 private:
  std::vector<Tensor> allocate_weights();
  std::vector<int> choose_deal() const;
  DistributedOptimizer make_optimizer() const;
  /// Returns the callbacks through which a step's task reaches the optimizer.
  detail::ComputeHooks make_hooks();

  /// Sets the learning rate of the gradients that are applied next.
  void set_rate();
  /// Sets `shards_` and `batches_` for the next step, without computing the gradients.
  void plan_batches();
  void compute_gradients(const detail::ComputeHooks& hooks);
  /// These two enclose each interval of the compute phase, which the hooks interrupt.
  void begin_compute();
  void end_compute();

  const Job& job_;
  const TrainRecipe& recipe_;
  std::vector<Arena> arenas_;  ///< They hold the weights, one for each type.
  std::vector<Tensor> weights_;
  std::vector<int> deal_;
  DistributedOptimizer optimizer_;
  detail::ComputeHooks hooks_;
  std::unique_ptr<Task> task_;
  std::vector<BatchShard> shards_;
  std::vector<WorkerBatch> batches_;
  std::optional<detail::Region> compute_region_;
  double compute_start_ = 0;
  std::int64_t steps_done_ = 0;
  std::int64_t steps_applied_ = 0;  ///< It is one behind `steps_done_` in asynchronous mode.
  double seconds_ = 0;              ///< The time that all steps so far have taken.
};

}  // namespace fusedstep::suite
