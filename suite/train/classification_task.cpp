#include <numeric>

#include <fusedstep/kernels/dense/perceptron.hpp>
#include <fusedstep/reference/dense/perceptron.hpp>
#include <fusedstep/suite/models/synthetic.hpp>
#include <fusedstep/suite/train/task.hpp>

namespace fusedstep::suite {
namespace {

/// Test samples are scored in runs of so many, which the ranks share.
constexpr std::int64_t test_run = 256;

/// Samples where kernels can read them.
class ResidentSamples {
 public:
  ResidentSamples(const Executor& executor, const DataSet& data, const LabelledSamples& samples)
      : set{place(executor, samples.bytes(), values_), samples.inputs.floats.empty(),
            static_cast<const std::int32_t*>(
                place(executor, std::as_bytes(std::span(samples.labels)), labels_)),
            data.shift, data.factor} {}

 private:
  static const void* place(const Executor& executor, std::span<const std::byte> bytes,
                           Buffer& copy) {
    if (executor.on_host()) return bytes.data();
    copy = Buffer(executor, "fusedstep::samples", std::ssize(bytes));
    executor.upload(copy.as<void>(), bytes.data(), bytes.size());
    return copy.as<void>();
  }

  Buffer values_, labels_;

 public:
  detail::SampleSet set;
};

template <class Scores>
BatchSums sums_of(const Scores& scores) {
  BatchSums sums{std::ssize(scores)};
  for (const auto& score : scores) {
    sums.loss += static_cast<double>(score.loss);
    sums.metric += score.right ? 1 : 0;
  }
  return sums;
}

class ClassificationTask final : public Task {
 public:
  explicit ClassificationTask(const TaskSetting& setting)
      : job_(setting.job),
        recipe_(setting.recipe),
        data_(*recipe_.data),
        weights_(setting.weights),
        train_(job_.executor(), data_, data_.train),
        test_(job_.executor(), data_, data_.test),
        network_(job_.executor(), recipe_.widths, weights_,
                 std::max(setting.most_samples, test_run), setting.between) {}

  void compute(std::int64_t step, std::span<const WorkerSamples> shares, float scale,
               std::span<WorkerBatch> batches) override {
    if (shares.empty()) return;
    const auto scores = network_.forward(train_.set, picks(step, shares), scale);
    network_.backward();
    for (std::size_t i = 0; i < shares.size(); ++i) {
      const std::int64_t first = shares[i].first - shares[0].first;
      batches[i].sums = sums_of(scores.subspan(first, shares[i].count));
      if (shares[i].count > 0) network_.sum_gradients(first, shares[i].count, batches[i].gradients);
    }
  }

  Score evaluate() override {
    const std::int64_t count = data_.test.count();
    const std::vector<Slice> runs = detail::split_into_chunks({&count, 1}, test_run);
    const auto score_run = [&](const Slice& run) {
      std::vector<std::int32_t> picks(run.count);
      std::iota(picks.begin(), picks.end(), run.offset);
      const BatchSums sums = sums_of(network_.forward(test_.set, picks));
      return std::vector{sums.loss, sums.metric};
    };
    Score sums;
    for (const std::vector<double>& run : survey(job_, runs, score_run, Threads::one))
      sums = {sums.loss + run[0], sums.accuracy + run[1]};
    return {sums.loss / static_cast<double>(count), sums.accuracy / static_cast<double>(count)};
  }

  TaskTwin twin(std::int64_t step, std::vector<WorkerSamples> shares, float scale) override {
    std::vector<reference::Array> weights;
    for (const Tensor& tensor : weights_) {
      weights.push_back({tensor.type(), tensor.size(), std::vector<std::byte>(tensor.bytes())});
      job_.executor().download(weights.back().bytes.data(), tensor.data(), tensor.bytes());
    }
    const reference::Perceptron network(weights);
    const std::span<const std::int32_t> samples = picks(step, shares);
    const auto passages = std::make_shared<std::vector<reference::Passage>>(samples.size());
    parallel_for(std::ssize(samples), [&](std::int64_t i) {
      (*passages)[i] = network.pass(input_of(samples[i]), data_.train.labels[samples[i]], scale);
    });
    const auto of_share = [passages, shares](std::size_t i) {
      return std::span(*passages).subspan(shares[i].first - shares[0].first, shares[i].count);
    };
    TaskTwin twin{[of_share](std::size_t i, const Slice& slice, const reference::Values& /*own*/) {
      return reference::summed_gradient(of_share(i), slice.tensor, slice.offset, slice.count);
    }};
    for (std::size_t i = 0; i < shares.size(); ++i) twin.sums.push_back(sums_of(of_share(i)));
    return twin;
  }

 private:
  std::span<const std::int32_t> picks(std::int64_t step, std::span<const WorkerSamples> shares) {
    if (const std::int64_t epoch = recipe_.batches.epoch_of(step); epoch != epoch_) {
      order_ = shuffled(job_.options().seed, epoch, data_.train.count());
      epoch_ = epoch;
    }
    return std::span(order_).subspan(shares[0].first,
                                     shares.back().first + shares.back().count - shares[0].first);
  }

  reference::Values input_of(std::int64_t sample) const {
    const IdxArray& all = data_.train.inputs;
    reference::Values input(recipe_.widths.front());
    for (std::size_t i = 0, at = sample * input.size(); i < input.size(); ++i, ++at) {
      const float value = all.floats.empty() ? static_cast<float>(all.bytes[at]) : all.floats[at];
      input[i] = (value - data_.shift) * data_.factor;
    }
    return input;
  }

  const Job& job_;
  const TrainRecipe& recipe_;
  const DataSet& data_;
  const std::vector<Tensor>& weights_;
  ResidentSamples train_, test_;
  detail::Perceptron network_;
  std::int64_t epoch_ = -1;
  std::vector<std::int32_t> order_;  ///< Of the samples in that epoch.
};

}  // namespace

std::unique_ptr<Task> classification_task(const TaskSetting& setting) {
  return std::make_unique<ClassificationTask>(setting);
}

}  // namespace fusedstep::suite
