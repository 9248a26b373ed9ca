#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include <fusedstep/comm/distributed_optimizer.hpp>
#include <fusedstep/kernels/dense/backward.hpp>
#include <fusedstep/suite/bench/slices.hpp>
#include <fusedstep/suite/train/recipe.hpp>
#include <fusedstep/suite/train/weights_file.hpp>

namespace fusedstep::suite {

/// The mean loss and accuracy of some samples.
struct Score {
  double loss = 0, accuracy = 0;
};

/// The reference's results for one step of a task.
struct TaskTwin {
  /// Returns one shard's gradient for a slice of a tensor, given that slice's weights. It may be
  /// called from any thread.
  std::function<reference::Values(std::size_t shard, const Slice&,
                                  const reference::Values& weights)>
      gradient;
  /// Each shard's loss and metric. It is empty for a task that would need all slices to know them.
  std::vector<BatchSums> sums = {};
};

/// A model with its loss and its data, which turns weights and samples into gradients.
class Task {
 public:
  Task() = default;
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  /// Runs the forward and the backward pass of one step.
  /// @param step The step, counted from 0.
  /// @param shards The shards of one or more consecutive workers.
  /// @param loss_scale Multiplies the gradients.
  /// @param batches One for each shard. The task writes to its gradient tensors, and sets its sums,
  ///   whose metric is the number of correct predictions.
  /// @param hooks Are told of gradients as they become complete.
  virtual void compute(std::int64_t step, std::span<const BatchShard> shards, float loss_scale,
                       std::span<WorkerBatch> batches, const detail::ComputeHooks& hooks) = 0;
  /// Scores the present weights on the test samples. It is collective.
  virtual Score evaluate() = 0;
  /// Returns what `compute` should give with the present weights, according to the reference.
  virtual TaskTwin twin(std::int64_t step, std::vector<BatchShard> shards, float loss_scale) = 0;
  /// Returns the present weights and all else that another program needs to use them.
  virtual SavedWeights saved_weights() const = 0;

 protected:
  /// Returns the shards and their gradient tensors as a model's backward pass takes them.
  std::span<const detail::WorkerShard> workers_of(std::span<const BatchShard> shards,
                                                  std::span<const WorkerBatch> batches) {
    workers_.clear();
    for (std::size_t i = 0; i < shards.size(); ++i) {
      workers_.push_back({.worker = shards[i].worker,
                          .first_sample = shards[i].first - shards[0].first,
                          .samples = shards[i].count,
                          .gradients = batches[i].gradients});
    }
    return workers_;
  }

 private:
  std::vector<detail::WorkerShard> workers_;  ///< It is kept, so that steps reuse its memory.
};

/// What a task is built from. All that it refers to must outlive the task.
struct TaskOptions {
  const Job& job;
  const TrainRecipe& recipe;
  const std::vector<Tensor>& weights;
  int max_workers;           ///< The most shards in one call of `Task::compute`.
  std::int64_t max_samples;  ///< The most samples in those shards together.
};

/// Returns the task of a perceptron that classifies the recipe's data set.
std::unique_ptr<Task> classification_task(const TaskOptions& options);
/// Returns the task of the synthetic objective on the shapes of the recipe's model.
std::unique_ptr<Task> quadratic_task(const TaskOptions& options);

inline std::unique_ptr<Task> make_task(const TaskOptions& options) {
  return options.recipe.data ? classification_task(options) : quadratic_task(options);
}

}  // namespace fusedstep::suite
