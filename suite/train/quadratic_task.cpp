#include <fusedstep/kernels/dense/quadratic_objective.hpp>
#include <fusedstep/reference/dense/quadratic_objective.hpp>
#include <fusedstep/suite/train/task.hpp>

namespace fusedstep::suite {
namespace {

/// The task of the synthetic objective. Every sample has the same score, since the noise enters
/// only the gradients.
class QuadraticTask final : public Task {
 public:
  explicit QuadraticTask(const TaskOptions& options)
      : model_(*options.recipe.model),
        weights_(options.weights),
        seed_(options.job.options().seed),
        values_(static_cast<double>(options.recipe.model->values())),
        objective_(options.job.executor(), options.weights, seed_, options.max_workers) {}

  void compute(std::int64_t step, std::span<const BatchShard> shards, float loss_scale,
               std::span<WorkerBatch> batches, const detail::ComputeHooks& hooks) override {
    const Score score =
        score_of(objective_.backward(step, loss_scale, workers_of(shards, batches), hooks));
    for (std::size_t i = 0; i < shards.size(); ++i) {
      BatchSums& sums = batches[i].sums = {.samples = shards[i].count};
      if (sums.samples == 0) continue;
      sums.loss = score.loss * static_cast<double>(sums.samples);
      sums.metric = score.accuracy * static_cast<double>(sums.samples);
    }
  }

  Score evaluate() override { return score_of(objective_.evaluate()); }

  TaskTwin twin(std::int64_t step, std::vector<BatchShard> shards, float loss_scale) override {
    return {[=, seed = seed_](std::size_t i, const Slice& slice, const reference::Values& weights) {
      const reference::QuadraticObjective objective{
          .seed = seed, .tensor = slice.tensor, .offset = slice.offset, .weights = weights};
      return objective.gradient(step, shards[i].worker, static_cast<float>(shards[i].count),
                                loss_scale);
    }};
  }

  SavedWeights saved_weights() const override {
    return {.tensors = named_tensors(model_, weights_), .metadata = {{"task", "synthetic"}}};
  }

 private:
  Score score_of(const detail::QuadraticScore& sums) const {
    return {.loss = sums.squared_distance / 2 / values_, .accuracy = sums.matching_signs / values_};
  }

  const Model& model_;
  const std::vector<Tensor>& weights_;
  std::uint64_t seed_;
  double values_;  ///< The number of weights.
  detail::QuadraticObjective objective_;
};

}  // namespace

std::unique_ptr<Task> quadratic_task(const TaskOptions& options) {
  return std::make_unique<QuadraticTask>(options);
}

}  // namespace fusedstep::suite
