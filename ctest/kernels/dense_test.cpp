#include <cmath>
#include <numbers>

#include <gmock/gmock.h>

#include <fusedstep/ctest/support/arrays.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/ctest/support/refusal.hpp>
#include <fusedstep/kernels/dense/bowl.hpp>
#include <fusedstep/kernels/dense/perceptron.hpp>
#include <fusedstep/kernels/optim/schedule.hpp>
#include <fusedstep/reference/dense/bowl.hpp>
#include <fusedstep/reference/dense/perceptron.hpp>

namespace fusedstep::test {
namespace {

#include <fusedstep/ctest/kernels/torch_mlp.inc>

class Dense : public OnEveryBackend {};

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
  network.backward();
  network.sum_gradients(0, 6, gradients);
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    const Values expected(torch_gradients[i].begin(), torch_gradients[i].end());
    EXPECT_THAT(arrays.read(gradients[i]), testing::Pointwise(testing::FloatNear(5e-6F), expected));
  }
}

/// Two passes, of which the second is the shorter, with each one's samples in two runs.
void check_perceptron(const Executor& executor, const std::vector<std::int64_t>& widths,
                      DataType narrow, std::int64_t samples, Random& random) {
  Arrays arrays(executor);
  std::vector<Array> stored;
  std::vector<Tensor> weights;
  std::vector<Tensor> gradients;
  for (std::size_t layer = 1; layer < widths.size(); ++layer) {
    const DataType type = random.below(3) == 0 ? DataType::f32 : narrow;
    for (const std::int64_t size : {widths[layer] * widths[layer - 1], widths[layer]}) {
      stored.push_back(array_of(evenly(size, 0.4F, random), type));
      weights.push_back(arrays.add_array(stored.back(), random.below(8)));
      gradients.push_back(arrays.add(Values(size, 9), random.below(8)));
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
    std::vector<std::int32_t> picks(count);
    std::vector<reference::Passage> passages;
    for (std::int32_t& pick : picks) {
      pick = static_cast<std::int32_t>(random.below(5));
      Values input(&pixels[pick * widths[0]], pixels.data() + (pick + 1) * widths[0]);
      for (float& x : input) x = (x - set.shift) * set.factor;
      passages.push_back(twin.pass(input, labels[pick], 3));
    }
    const auto scores = network.forward(set, picks, 3);
    for (std::int64_t i = 0; i < count; ++i) {
      EXPECT_EQ(scores[i].loss, passages[i].loss);
      EXPECT_EQ(scores[i].right == 1, passages[i].right);
    }
    network.backward();
    const std::int64_t first = random.below(count + 1);
    for (const auto run : {std::span(passages).first(first), std::span(passages).subspan(first)}) {
      network.sum_gradients(run.data() - passages.data(), std::ssize(run), gradients);
      for (std::size_t i = 0; i < gradients.size(); ++i) {
        EXPECT_TRUE(same_bits(arrays.read(gradients[i]),
                              reference::summed_gradient(run, i, 0, gradients[i].size())))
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
  network.backward();
  network.sum_gradients(0, 1, gradients);
  EXPECT_THAT(arrays.read(gradients[0]), testing::Each(testing::IsNan()));
  EXPECT_THAT(refusal_of([&] { network.forward(set, std::vector{0, 0}); }),
              testing::HasSubstr("beyond the capacity"));
}

TEST_P(Dense, TheBowlMatchesTheReference) {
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
  detail::Bowl bowl(executor(), weights, 7);
  const detail::BowlScore score = bowl.run({9, 2, 5, 3}, gradients);
  detail::BowlScore expected;
  for (std::int64_t i = 0; i < std::ssize(weights); ++i) {
    const reference::BowlPart twin{7, i, 0, arrays.read(weights[i])};
    EXPECT_TRUE(same_bits(arrays.read(gradients[i]), twin.gradient(9, 2, 5, 3)));
    const Values targets = twin.targets();
    for (std::size_t j = 0; j < targets.size(); ++j) {
      expected.squares += std::pow(static_cast<double>(twin.weights[j] - targets[j]), 2);
      expected.right += twin.weights[j] * targets[j] > 0 ? 1 : 0;
    }
  }
  EXPECT_NEAR(score.squares, expected.squares, 1e-6 * expected.squares);
  EXPECT_EQ(score.right, expected.right);
  EXPECT_EQ(bowl.run({}).squares, score.squares);
  EXPECT_TRUE(arrays.guards_intact());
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
