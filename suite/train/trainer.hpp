#pragma once

#include <memory>
#include <vector>

#include <fusedstep/suite/train/task.hpp>

namespace fusedstep::suite {

/// A training on this rank, a step at a time. Building it and its steps are collective.
class Trainer {
 public:
  /// The recipe must outlive it.
  Trainer(const Job& job, const TrainRecipe& recipe);

  /// An upper estimate.
  static double bytes_needed(const Ranks& ranks, const TrainRecipe& recipe);

  const TrainRecipe& recipe() const { return recipe_; }
  /// Goes on from where the optimizer is, after it has been resumed.
  void follow_optimizer();
  std::int64_t steps_done() const { return steps_done_; }
  const StepSummary& step();
  /// Applies what an asynchronous training has left.
  const StepSummary& finish();
  /// The sum of the losses that this rank's workers will have in the next step. It takes as long as
  /// that step's compute, and changes nothing but `batches`.
  double next_loss();

  Task& task() { return *task_; }
  DistributedOptimizer& optimizer() { return optimizer_; }
  /// Those of this rank's workers in the last step.
  const std::vector<WorkerBatch>& batches() const { return batches_; }
  const std::vector<Tensor>& weights() const { return weights_; }
  /// What a digest covers: the weights, or their masters where they have them.
  std::vector<Tensor> digested() const;
  /// The workers of each rank.
  const std::vector<int>& deal() const { return deal_; }
  /// Of all steps so far.
  PhaseTimes phases() const;

 private:
  std::vector<Tensor> allocate_weights();
  std::vector<int> choose_deal() const;
  DistributedOptimizer make_optimizer() const;
  /// Fills `batches_` for the next step.
  void compute_gradients();
  /// The rate of the gradients that are next to be applied.
  void set_rate();

  const Job& job_;
  const TrainRecipe& recipe_;
  std::vector<Arena> arenas_;
  std::vector<Tensor> weights_;
  std::vector<int> deal_;
  DistributedOptimizer optimizer_;
  std::unique_ptr<Task> task_;
  std::vector<WorkerBatch> batches_;
  std::int64_t steps_done_ = 0, steps_applied_ = 0;
  double seconds_ = 0;
};

}  // namespace fusedstep::suite
