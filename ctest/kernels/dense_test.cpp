#include <array>
#include <cmath>
#include <numbers>

#include <gmock/gmock.h>

#include <fusedstep/ctest/support/arrays.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/ctest/support/refusal.hpp>
#include <fusedstep/kernels/dense/perceptron.hpp>
#include <fusedstep/kernels/dense/quadratic_objective.hpp>
#include <fusedstep/kernels/optim/schedule.hpp>
#include <fusedstep/reference/dense/perceptron.hpp>
#include <fusedstep/reference/dense/quadratic_objective.hpp>

namespace fusedstep::test {
namespace {

#include <fusedstep/ctest/kernels/torch_mlp.inc>

class Dense : public OnEveryBackend {
 protected:
  /// Returns an executor whose short launches have the same length on every machine.
  static Executor with_one_thread() {
    return executor().on_host() ? Executor::host({.simd = GetParam(), .threads = 1}) : executor();
  }
};

Values evenly(std::int64_t count, float bound, Random& random) {
  Values values(count);
  for (float& x : values) x = bound * static_cast<float>(random.below(2001) - 1000) / 1000;
  return values;
}

template <class Word>
const Word* resident(Arrays& arrays, std::vector<Word> words) {
  words.resize(words.size() + 3);
  Array array = Array::of_words(DataType::f32, words);
  array.size = std::ssize(array.bytes) / 4;
  array.bytes.resize(4 * array.size);
  return static_cast<const Word*>(arrays.add_array(array).data());
}

TEST_P(Dense, HasPyTorchsLossesAndGradients) {
  Arrays arrays(executor());
  std::vector<Tensor> weights;
  std::vector<Tensor> gradients;
  for (const std::vector<double>& values : torch_weights) {
    weights.push_back(arrays.add({values.begin(), values.end()}));
    gradients.push_back(arrays.add(Values(values.size(), 9)));
  }
  detail::Perceptron network(executor(), torch_widths, weights, 6);
  const detail::SampleSet set{resident(arrays, Values(torch_inputs.begin(), torch_inputs.end())),
                              false, resident(arrays, torch_labels), 0, 1};
  const auto scores = network.forward(set, std::vector{0, 1, 2, 3, 4, 5});
  for (std::size_t i = 0; i < torch_losses.size(); ++i)
    EXPECT_NEAR(scores[i].loss, torch_losses[i], 2e-6);
  network.backward({{{.samples = 6, .gradients = gradients}}});
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    const Values expected(torch_gradients[i].begin(), torch_gradients[i].end());
    EXPECT_THAT(arrays.read(gradients[i]), testing::Pointwise(testing::FloatNear(5e-6F), expected));
  }
}

/// Compares two passes with the reference. The second has half the samples of the first, and each
/// is split at random between two workers.
void check_perceptron(const Executor& executor, const std::vector<std::int64_t>& widths,
                      DataType narrow, std::int64_t samples, Random& random) {
  Arrays arrays(executor);
  std::vector<Array> stored;
  std::vector<Tensor> weights;
  std::array<std::vector<Tensor>, 2> gradients;
  for (std::size_t layer = 1; layer < widths.size(); ++layer) {
    const DataType type = random.below(3) == 0 ? DataType::f32 : narrow;
    for (const std::int64_t size : {widths[layer] * widths[layer - 1], widths[layer]}) {
      stored.push_back(array_of(evenly(size, 0.4F, random), type));
      weights.push_back(arrays.add_array(stored.back(), random.below(8)));
      for (std::vector<Tensor>& of_worker : gradients)
        of_worker.push_back(arrays.add(Values(size, 9), random.below(8)));
    }
  }
  std::vector<std::uint8_t> pixels(5 * widths[0]);
  for (std::uint8_t& pixel : pixels) pixel = static_cast<std::uint8_t>(random.below(256));
  std::vector<std::int32_t> labels(5);
  for (std::int32_t& label : labels) label = static_cast<std::int32_t>(random.below(widths.back()));
  const detail::SampleSet set{resident(arrays, pixels), true, resident(arrays, labels), 90, 0.013F};
  detail::Perceptron network(executor, widths, weights, samples);
  const reference::Perceptron twin(stored);

  for (const std::int64_t count : {samples, samples / 2}) {
    std::vector<std::int32_t> indices(count);
    std::vector<reference::ForwardTrace> traces;
    for (std::int32_t& index : indices) {
      index = static_cast<std::int32_t>(random.below(5));
      Values input(&pixels[index * widths[0]], pixels.data() + (index + 1) * widths[0]);
      for (float& x : input) x = (x - set.shift) * set.factor;
      traces.push_back(twin.pass(input, labels[index], 3));
    }
    const auto scores = network.forward(set, indices, 3);
    for (std::int64_t i = 0; i < count; ++i) {
      EXPECT_EQ(scores[i].loss, traces[i].loss);
      EXPECT_EQ(scores[i].correct == 1, traces[i].correct);
    }
    const std::int64_t first = random.below(count + 1);
    const std::vector<detail::WorkerShard> workers{
        {.samples = first, .gradients = gradients[0]},
        {.first_sample = first, .samples = count - first, .gradients = gradients[1]}};
    network.backward(workers);
    for (const detail::WorkerShard& worker : workers) {
      const auto samples_of_worker = std::span(traces).subspan(worker.first_sample, worker.samples);
      for (std::size_t i = 0; i < weights.size() && worker.samples > 0; ++i) {
        EXPECT_TRUE(
            same_bits(arrays.read(worker.gradients[i]),
                      reference::summed_gradient(samples_of_worker, i, 0, weights[i].size())))
            << "tensor " << i;
      }
    }
  }
  EXPECT_TRUE(arrays.guards_intact());
}

TEST_P(Dense, MatchesTheReferenceInAnyShapeAndType) {
  Random random(5);
  for (const DataType type : {DataType::f32, DataType::bf16, DataType::f16}) {
    check_perceptron(executor(), {1, 1}, type, 1, random);
    check_perceptron(executor(), {1900, 13, 2}, type, 70, random);
    check_perceptron(executor(), {300, 4}, type, 400, random);
    for (int round = 0; round < 12; ++round) {
      std::vector<std::int64_t> widths(2 + random.below(3));
      for (std::int64_t& width : widths) width = 1 + random.below(70);
      check_perceptron(executor(), widths, type, 1 + random.below(70), random);
    }
  }
}

TEST_P(Dense, PassesAnOverflowOnToTheGradients) {
  Arrays arrays(executor());
  const std::vector weights{arrays.add({3e38F, 3e38F}), arrays.add({0, 0})};
  const std::vector gradients{arrays.add({0, 0}), arrays.add({0, 0})};
  detail::Perceptron network(executor(), {1, 2}, weights, 1);
  const detail::SampleSet set{resident(arrays, Values{5}), false, resident(arrays, std::vector{0}),
                              0, 1};
  EXPECT_TRUE(std::isnan(network.forward(set, std::vector{0})[0].loss));
  network.backward({{{.samples = 1, .gradients = gradients}}});
  EXPECT_THAT(arrays.read(gradients[0]), testing::Each(testing::IsNan()));
  EXPECT_THAT(refusal_of([&] { network.forward(set, std::vector{0, 0}); }),
              testing::HasSubstr("beyond the capacity"));
}

TEST_P(Dense, TheQuadraticObjectiveMatchesTheReference) {
  Random random(6);
  Arrays arrays(executor());
  std::vector<Tensor> weights;
  std::vector<Tensor> gradients;
  for (const DataType type : {DataType::f32, DataType::bf16, DataType::f16}) {
    for (const std::int64_t size : {0, 1, 131, 20'001}) {
      weights.push_back(arrays.add_as(type, evenly(size, 0.1F, random), random.below(8)));
      gradients.push_back(arrays.add(Values(size), random.below(8)));
    }
  }
  detail::QuadraticObjective objective(executor(), weights, 7, 1);
  const detail::QuadraticScore score =
      objective.backward(9, 3, {{{.worker = 2, .samples = 5, .gradients = gradients}}});
  detail::QuadraticScore expected;
  for (std::int64_t i = 0; i < std::ssize(weights); ++i) {
    const reference::QuadraticObjective twin{7, i, 0, arrays.read(weights[i])};
    EXPECT_TRUE(same_bits(arrays.read(gradients[i]), twin.gradient(9, 2, 5, 3)));
    const Values targets = twin.targets();
    for (std::size_t j = 0; j < targets.size(); ++j) {
      expected.squared_distance += std::pow(static_cast<double>(twin.weights[j] - targets[j]), 2);
      expected.matching_signs += twin.weights[j] * targets[j] > 0 ? 1 : 0;
    }
  }
  EXPECT_NEAR(score.squared_distance, expected.squared_distance, 1e-6 * expected.squared_distance);
  EXPECT_EQ(score.matching_signs, expected.matching_signs);
  EXPECT_EQ(objective.evaluate().squared_distance, score.squared_distance);
  EXPECT_TRUE(arrays.guards_intact());
}

/// Gradient tensors for two workers, with hooks that copy each gradient when it is reported.
class ReportedGradients {
 public:
  ReportedGradients(Arrays& arrays, std::span<const Tensor> weights, std::int64_t samples)
      : arrays_(arrays), first_reported_(weights.size()) {
    for (int worker = 0; worker < 2; ++worker) {
      for (const Tensor& like : weights)
        tensors_[worker].push_back(arrays.add(Values(like.size(), 9)));
      workers.push_back({.worker = worker,
                         .first_sample = worker * samples,
                         .samples = samples,
                         .gradients = tensors_[worker]});
      copies_[worker].resize(weights.size());
    }
  }

  detail::ComputeHooks hooks() {
    const auto copy = [this](std::size_t first, std::size_t count) {
      EXPECT_EQ(first + count, first_reported_);
      first_reported_ = first;
      firsts.push_back(first);
      for (int worker = 0; worker < 2; ++worker) {
        for (std::size_t i = first; i < first + count; ++i)
          copies_[worker][i] = arrays_.read(tensors_[worker][i]);
      }
      // A gradient that is reported only when the first one is complete cannot travel early.
      if (first > 0) {
        EXPECT_EQ(arrays_.read(tensors_[0][0]).front(), 9);
      }
    };
    return {.gradients_ready = copy, .progress = [this] { ++polls; }, .short_launches = true};
  }

  /// Expects that each gradient was reported with the bits that `plain` has at its end.
  void expect_bits_of(const ReportedGradients& plain) const {
    for (int worker = 0; worker < 2; ++worker) {
      for (std::size_t i = 0; i < tensors_[worker].size(); ++i)
        EXPECT_TRUE(same_bits(copies_[worker][i], arrays_.read(plain.tensors_[worker][i]))) << i;
    }
  }

  std::vector<detail::WorkerShard> workers;
  std::vector<std::size_t> firsts;  ///< The first parameter of each report.
  int polls = 0;

 private:
  Arrays& arrays_;
  std::size_t first_reported_;
  std::array<std::vector<Tensor>, 2> tensors_;
  std::array<std::vector<Values>, 2> copies_;
};

TEST_P(Dense, APerceptronReportsEachLayerBeforeItGoesOnToTheOneBelow) {
  const Executor one_thread = with_one_thread();
  // On a CPU, the first layer's forward GEMM is long enough to be cut into several launches.
  const std::int64_t samples = one_thread.on_host() ? 32 : 4;
  const std::vector<std::int64_t> widths{one_thread.on_host() ? 1200 : 20, 250, 9, 3};
  Random random(7);
  Arrays arrays(one_thread);
  std::vector<Tensor> weights;
  for (std::size_t layer = 1; layer < widths.size(); ++layer) {
    for (const std::int64_t size : {widths[layer] * widths[layer - 1], widths[layer]})
      weights.push_back(arrays.add(evenly(size, 0.1F, random)));
  }
  const detail::SampleSet set{resident(arrays, evenly(3 * widths[0], 1, random)), false,
                              resident(arrays, std::vector{0, 1, 2}), 0, 1};
  std::vector<std::int32_t> indices(2 * samples);
  for (std::int32_t& index : indices) index = static_cast<std::int32_t>(random.below(3));
  detail::Perceptron network(one_thread, widths, weights, 2 * samples);

  ReportedGradients reported(arrays, weights, samples);
  network.forward(set, indices, 1, reported.hooks());
  EXPECT_EQ(reported.polls > 3, one_thread.on_host());
  network.backward(reported.workers, reported.hooks());
  EXPECT_THAT(reported.firsts, testing::ElementsAre(4, 2, 0));

  const ReportedGradients plain(arrays, weights, samples);
  network.forward(set, indices);
  network.backward(plain.workers);
  reported.expect_bits_of(plain);
}

TEST_P(Dense, TheQuadraticObjectiveReportsTensorsFromTheLastToTheFirst) {
  const Executor one_thread = with_one_thread();
  // On a CPU, the large tensor is longer than one launch, so those after it are reported first.
  const std::int64_t large = one_thread.on_host() ? 600'000 : 20'000;
  Random random(8);
  Arrays arrays(one_thread);
  std::vector<Tensor> weights;
  for (const std::int64_t size : std::vector<std::int64_t>{5, 0, large, 0, 20'001, 1, 0})
    weights.push_back(arrays.add(evenly(size, 0.1F, random)));
  detail::QuadraticObjective objective(one_thread, weights, 7, 2);

  ReportedGradients reported(arrays, weights, 3);
  const detail::QuadraticScore score = objective.backward(9, 1, reported.workers, reported.hooks());
  EXPECT_EQ(reported.firsts,
            (one_thread.on_host() ? std::vector<std::size_t>{3, 0} : std::vector<std::size_t>{0}));

  const ReportedGradients plain(arrays, weights, 3);
  EXPECT_EQ(objective.backward(9, 1, plain.workers).squared_distance, score.squared_distance);
  reported.expect_bits_of(plain);
}

INSTANTIATE_TEST_SUITE_P(On, Dense, every_backend(), backend_name);

TEST(Elementary, FunctionsAreCloseToTheCLibrarys) {
  for (int i = 0; i <= 60'000; ++i) {
    const float x = static_cast<float>(i) / 1000;
    const double exact = std::exp(static_cast<double>(-x));
    ASSERT_NEAR(reference::exp_of(-x), exact, 3e-7 * exact) << x;
    const float y = 1 + x * x * x;
    ASSERT_NEAR(reference::log_of(y), std::log(static_cast<double>(y)),
                4e-7 * std::log(static_cast<double>(y)))
        << y;
  }
}

TEST(Schedule, WarmsUpAndThenFollowsACosine) {
  const Schedule schedule{.lr = 2, .warmup_steps = 4, .cosine_end = 1004};
  EXPECT_EQ(schedule.at(0), 0.5);
  EXPECT_EQ(schedule.at(3), 2);
  for (int step = 0; step <= 1000; ++step)
    ASSERT_NEAR(schedule.at(4 + step), 1 + std::cos(std::numbers::pi * step / 1000), 2e-15);
  EXPECT_EQ(schedule.at(5000), 0);
  EXPECT_EQ((Schedule{2, 4}.at(5000)), 2);
}

}  // namespace
}  // namespace fusedstep::test
