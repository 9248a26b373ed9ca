#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/kernels/dense/perceptron.hpp>
#include <fusedstep/reference/dense/perceptron.hpp>
#include <fusedstep/suite/models/synthetic.hpp>
#include <fusedstep/suite/train/task.hpp>

namespace fusedstep::suite {
namespace {

/// The test samples are scored in batches of this size, which are divided among the ranks.
constexpr std::int64_t test_batch = 256;

/// Samples in memory that kernels can read: a copy on a GPU, and otherwise the data set itself.
class ResidentSamples {
 public:
  ResidentSamples(const Executor& executor, const DataSet& data, const LabelledSamples& samples)
      : set{.values = place(executor, samples.bytes(), values_),
            .is_uint8 = samples.inputs.floats.empty(),
            .labels = static_cast<const std::int32_t*>(
                place(executor, std::as_bytes(std::span(samples.labels)), labels_)),
            .shift = data.shift,
            .factor = data.factor} {}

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

/// Adds up the kernels' or the reference's scores of some samples, in their order.
template <class Scores>
BatchSums sums_of(const Scores& scores) {
  BatchSums sums{std::ssize(scores)};
  for (const auto& score : scores) {
    sums.loss += static_cast<double>(score.loss);
    sums.metric += score.correct ? 1 : 0;
  }
  return sums;
}

class ClassificationTask final : public Task {
 public:
  explicit ClassificationTask(const TaskOptions& options)
      : job_(options.job),
        recipe_(options.recipe),
        data_(*recipe_.data),
        weights_(options.weights),
        train_(job_.executor(), data_, data_.train),
        test_(job_.executor(), data_, data_.test),
        network_(job_.executor(), recipe_.widths, weights_,
                 std::max(options.max_samples, test_batch)) {}

  void compute(std::int64_t step, std::span<const BatchShard> shards, float loss_scale,
               std::span<WorkerBatch> batches, const detail::ComputeHooks& hooks) override {
    const auto scores = network_.forward(train_.set, indices(step, shards), loss_scale, hooks);
    const std::span<const detail::WorkerShard> workers = workers_of(shards, batches);
    network_.backward(workers, hooks);
    for (std::size_t i = 0; i < workers.size(); ++i)
      batches[i].sums = sums_of(scores.subspan(workers[i].first_sample, workers[i].samples));
  }

  Score evaluate() override {
    const std::int64_t count = data_.test.count();
    const std::vector<Slice> batches = detail::split_into_chunks({&count, 1}, test_batch);
    const auto score_batch = [&](const Slice& batch) {
      std::vector<std::int32_t> samples(batch.count);
      std::iota(samples.begin(), samples.end(), batch.offset);
      const BatchSums sums = sums_of(network_.forward(test_.set, samples));
      return std::vector{sums.loss, sums.metric};
    };
    Score sums;
    for (const std::vector<double>& batch : map_slices(job_, batches, score_batch, Threads::one))
      sums = {.loss = sums.loss + batch[0], .accuracy = sums.accuracy + batch[1]};
    return {sums.loss / static_cast<double>(count), sums.accuracy / static_cast<double>(count)};
  }

  TaskTwin twin(std::int64_t step, std::vector<BatchShard> shards, float loss_scale) override {
    std::vector<reference::Array> weights;
    for (const Tensor& tensor : weights_) {
      weights.push_back({tensor.type(), tensor.size(), std::vector<std::byte>(tensor.bytes())});
      job_.executor().download(weights.back().bytes.data(), tensor.data(), tensor.bytes());
    }
    const reference::Perceptron network(weights);
    const std::span<const std::int32_t> samples = indices(step, shards);
    const auto traces = std::make_shared<std::vector<reference::ForwardTrace>>(samples.size());
    parallel_for(std::ssize(samples), [&](std::int64_t i) {
      (*traces)[i] = network.pass(input_of(samples[i]), data_.train.labels[samples[i]], loss_scale);
    });
    const auto of_shard = [traces, shards](std::size_t i) {
      return std::span(*traces).subspan(shards[i].first - shards[0].first, shards[i].count);
    };
    TaskTwin twin{[of_shard](std::size_t i, const Slice& slice, const reference::Values& /*own*/) {
      return reference::summed_gradient(of_shard(i), slice.tensor, slice.offset, slice.count);
    }};
    for (std::size_t i = 0; i < shards.size(); ++i) twin.sums.push_back(sums_of(of_shard(i)));
    return twin;
  }

  SavedWeights saved_weights() const override {
    // The shortest text of a double reads back exactly, and 1 / input_std rounds to the factor.
    const auto text_of = [](double number) { return fmt::to_string(number); };
    return {.tensors = named_tensors(*recipe_.model, weights_),
            .metadata = {{"task", "perceptron"},
                         {"widths", fmt::to_string(fmt::join(recipe_.widths, "-"))},
                         {"activation", "relu"},
                         {"input_mean", text_of(static_cast<double>(data_.shift))},
                         {"input_std", text_of(1 / static_cast<double>(data_.factor))},
                         {"data_digest", data_.digest}}};
  }

 private:
  /// Returns the positions in the data set of the samples of consecutive shards.
  std::span<const std::int32_t> indices(std::int64_t step, std::span<const BatchShard> shards) {
    if (const std::int64_t epoch = recipe_.batches.epoch_of(step); epoch != epoch_) {
      order_ = shuffled(job_.options().seed, epoch, data_.train.count());
      epoch_ = epoch;
    }
    return std::span(order_).subspan(shards[0].first,
                                     shards.back().first + shards.back().count - shards[0].first);
  }

  /// Returns a standardised training sample for the reference.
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
  std::vector<std::int32_t> order_;  ///< The shuffled order of the samples in `epoch_`.
};

}  // namespace

std::unique_ptr<Task> classification_task(const TaskOptions& options) {
  return std::make_unique<ClassificationTask>(options);
}

}  // namespace fusedstep::suite
