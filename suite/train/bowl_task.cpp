#include <fusedstep/kernels/dense/bowl.hpp>
#include <fusedstep/reference/dense/bowl.hpp>
#include <fusedstep/suite/train/task.hpp>

namespace fusedstep::suite {
namespace {

class BowlTask final : public Task {
 public:
  explicit BowlTask(const TaskSetting& setting)
      : seed_(setting.job.options().seed),
        values_(static_cast<double>(setting.recipe.model->values())),
        between_(setting.between),
        bowl_(setting.job.executor(), setting.weights, seed_) {}

  void compute(std::int64_t step, std::span<const WorkerSamples> shares, float scale,
               std::span<WorkerBatch> batches) override {
    for (std::size_t i = 0; i < shares.size(); ++i) {
      const std::int64_t samples = shares[i].count;
      batches[i].sums = {0};
      if (samples == 0) continue;
      const Score each = score_of(bowl_.run(
          {step, shares[i].worker, static_cast<float>(samples), scale}, batches[i].gradients));
      batches[i].sums = {samples, each.loss * static_cast<double>(samples),
                         each.accuracy * static_cast<double>(samples)};
      between_();
    }
  }

  Score evaluate() override { return score_of(bowl_.run({})); }

  TaskTwin twin(std::int64_t step, std::vector<WorkerSamples> shares, float scale) override {
    return {[=, seed = seed_](std::size_t i, const Slice& slice, const reference::Values& weights) {
      return reference::BowlPart{seed, slice.tensor, slice.offset, weights}.gradient(
          step, shares[i].worker, static_cast<float>(shares[i].count), scale);
    }};
  }

 private:
  Score score_of(const detail::BowlScore& sums) const {
    return {sums.squares / 2 / values_, sums.right / values_};
  }

  std::uint64_t seed_;
  double values_;
  std::function<void()> between_;
  detail::Bowl bowl_;
};

}  // namespace

std::unique_ptr<Task> bowl_task(const TaskSetting& setting) {
  return std::make_unique<BowlTask>(setting);
}

}  // namespace fusedstep::suite
