#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include <fusedstep/comm/distributed_optimizer.hpp>
#include <fusedstep/suite/train/recipe.hpp>

namespace fusedstep::suite {

/// Means over samples.
struct Score {
  double loss = 0, accuracy = 0;
};

/// A step's gradients, by the reference.
struct TaskTwin {
  /// Of one of the shares, for a slice that has those weights. It may be called from any thread.
  std::function<reference::Values(std::size_t share, const Slice&,
                                  const reference::Values& weights)>
      gradient;
  std::vector<BatchSums> sums = {};  ///< By share, where they do not depend on every slice.
};

/// What is learnt: it turns weights and samples into gradients.
class Task {
 public:
  Task() = default;
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  /// For consecutive shares: writes each one's gradients, times `scale`, to those of its batch, and
  /// sets its sums, whose metric is the samples that were right.
  virtual void compute(std::int64_t step, std::span<const WorkerSamples> shares, float scale,
                       std::span<WorkerBatch> batches) = 0;
  /// Collective. On samples that are not trained on.
  virtual Score evaluate() = 0;
  /// What `compute` should give now.
  virtual TaskTwin twin(std::int64_t step, std::vector<WorkerSamples> shares, float scale) = 0;
};

/// What a task is given. All of it must outlive the task.
struct TaskSetting {
  const Job& job;
  const TrainRecipe& recipe;
  const std::vector<Tensor>& weights;
  std::int64_t most_samples;      ///< In one call of `compute`.
  std::function<void()> between;  ///< To be called often while computing.
};

std::unique_ptr<Task> classification_task(const TaskSetting& setting);
std::unique_ptr<Task> bowl_task(const TaskSetting& setting);

inline std::unique_ptr<Task> make_task(const TaskSetting& setting) {
  return setting.recipe.data ? classification_task(setting) : bowl_task(setting);
}

}  // namespace fusedstep::suite
