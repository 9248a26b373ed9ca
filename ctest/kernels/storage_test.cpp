// Tests that 16-bit and 8-bit storage do not harm a training.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include <gmock/gmock.h>

#include <fusedstep/ctest/support/arrays.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/ctest/support/refusal.hpp>
#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/core/convert.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>
#include <fusedstep/reference/optim/int8_state.hpp>

namespace fusedstep::test {
namespace {

using enum DataType;
using testing::Each;
using testing::ElementsAre;
using testing::FloatNear;

class Storage : public OnEveryBackend {};

double mean_of(const Values& values) {
  return std::accumulate(values.begin(), values.end(), 0.0,
                         [](double sum, float x) { return sum + static_cast<double>(x); }) /
         static_cast<double>(values.size());
}

TEST_P(Storage, ConvertsEveryHalfAndTheValuesBetweenAsTheReferenceDoes) {
  std::vector<std::uint16_t> codes(65536);
  std::iota(codes.begin(), codes.end(), std::uint16_t{0});
  for (const DataType type : {bf16, f16}) {
    Arrays arrays(executor());
    const Array all = Array::of_words(type, codes);
    const Values exact = reference::values_of<float>(all);
    const Tensor wide = arrays.add(Values(codes.size()));
    convert(executor(), std::vector{arrays.add_array(all)}, std::vector{wide});
    EXPECT_TRUE(same_array(arrays.stored(wide), array_of(exact)));

    Values values{65519.996F,
                  65520,
                  -7e4F,
                  3.4e38F,
                  1e-40F,
                  std::bit_cast<float>(0x7fffffff),
                  std::bit_cast<float>(0xff800001)};
    for (std::size_t i = 1; i < exact.size(); ++i) {
      const float middle = exact[i - 1] / 2 + exact[i] / 2;
      values.insert(values.end(), {exact[i], middle, std::nextafter(middle, 0.0F),
                                   std::nextafter(middle, 2 * middle)});
    }
    const Tensor narrow = arrays.add_as(type, Values(values.size()));
    convert(executor(), std::vector{arrays.add(values)}, std::vector{narrow});
    EXPECT_TRUE(same_array(arrays.stored(narrow), array_of(values, type)));
    EXPECT_THAT(refusal_of([&] { convert(executor(), std::vector{narrow}, std::vector{narrow}); }),
                testing::HasSubstr("tensor 0 cannot be converted"));
  }
}

TEST_P(Storage, F16NeitherUnderflowsNorJumps) {
  Arrays arrays(executor());
  const Tensor weights = arrays.add_as(f16, {1, 1});
  Optimizer optimizer(executor(), {weights}, "adam", {.lr = 0.1});
  optimizer.step({arrays.add_as(f16, {0, 1e-3F})});
  EXPECT_THAT(arrays.read(weights), ElementsAre(1, FloatNear(0.9F, 1e-3F)));
  optimizer.step({arrays.add_as(f16, {0, 0})});
  EXPECT_THAT(arrays.read(weights), ElementsAre(1, FloatNear(0.833F, 1e-3F)));
}

TEST_P(Storage, RoundsStochasticallyAndRepeatably) {
  const auto rounded = [](std::uint64_t seed) {
    Arrays arrays(executor());
    const std::vector weights{arrays.add_as(bf16, Values(65536, 1)),
                              arrays.add_as(bf16, Values(65536, 1))};
    const Tensor gradient = arrays.add_as(bf16, Values(65536, -0x1p-9F));
    Optimizer(executor(), weights, "sgd", {.lr = 1, .state = bf16}, {.seed = seed})
        .step({gradient, gradient});
    return std::pair(arrays.read(weights[0]), arrays.read(weights[1]));
  };
  const auto [first, second] = rounded(0);
  constexpr float up = 1 + 0x1p-7F;
  EXPECT_THAT(first, Each(testing::AnyOf(1, up)));
  EXPECT_NEAR(static_cast<double>(std::ranges::count(first, up)), 16384, 500);
  EXPECT_NEAR(static_cast<double>(std::ranges::count(second, up)), 16384, 500);
  // Patterns that are independent agree in 10 places of 16.
  const int agreeing = std::inner_product(first.begin(), first.end(), second.begin(), 0,
                                          std::plus(), std::equal_to());
  EXPECT_NEAR(agreeing, 40960, 600);
  EXPECT_EQ(rounded(0), std::pair(first, second));
  EXPECT_NE(rounded(1).first, first);
}

TEST_P(Storage, KeepsUpdatesThatAreTooSmallForBf16) {
  for (const DataType state : {f32, bf16, int8}) {
    Arrays arrays(executor());
    const Tensor weights = arrays.add_as(bf16, Values(4096, 1));
    const Tensor gradient = arrays.add_as(bf16, Values(4096, 1));
    Optimizer optimizer(executor(), {weights}, "adam", {.lr = 1e-3, .state = state});
    for (int step = 0; step < 100; ++step) optimizer.step({gradient});
    EXPECT_NEAR(mean_of(arrays.read(weights)), 0.9, 0.003) << to_string(state);
  }
}

TEST_P(Storage, MakesMastersFromTheWeightsUnlessTheyAreGiven) {
  Arrays arrays(executor());
  const std::vector<ParamGroup> groups(
      1, {.params = {arrays.add_as(bf16, {2}), arrays.add_as(f16, {2})},
          .masters = {Tensor(), arrays.add({2.0001F})}});
  Optimizer optimizer(executor(), groups, "sgd");
  EXPECT_THAT(arrays.read(optimizer.masters()[0]), ElementsAre(2));
  EXPECT_THAT(arrays.read(optimizer.masters()[1]), ElementsAre(2.0001F));
  convert(executor(), std::vector(2, arrays.add({3})), groups[0].params);
  optimizer.refresh_masters();
  for (const Tensor& master : optimizer.masters()) EXPECT_THAT(arrays.read(master), ElementsAre(3));
}

TEST_P(Storage, WritesTheCopyOfALargeModel) {
  const std::vector<std::int64_t> sizes{8'000'000, 1003};
  const Arena weights(executor(), "weights", sizes);
  const Arena gradients(executor(), "gradients", sizes);
  const Arena copies(executor(), "copies", sizes, bf16);
  const Arrays arrays(executor());
  const Values gradient = Random(3).values(sizes[1]);
  arrays.write(gradients.tensors()[1], gradient);
  const std::vector<ParamGroup> groups(1,
                                       {.params = weights.tensors(), .copies = copies.tensors()});
  Optimizer(executor(), groups, "sgd", {.lr = 1}).step(gradients.tensors());
  EXPECT_EQ(arrays.read(weights.tensors()[1])[7], -gradient[7]);
  EXPECT_TRUE(same_array(arrays.stored(copies.tensors()[1]),
                         array_of(arrays.read(weights.tensors()[1]), bf16)));
}

TEST_P(Storage, Int8NeverMakesAWeightJump) {
  // The first weight sets the block's scales. The others' gradients fall from 1e-3 to 1e-9.
  Values second(128);
  for (int i = 1; i < 128; ++i) second[i] = std::pow(10.0F, -3 - static_cast<float>(i - 1) / 21);
  second[0] = -1;
  Values first(128);
  first[0] = 1;
  Arrays arrays(executor());
  const Tensor weights = arrays.add(Values(128, 1));
  Optimizer optimizer(executor(), {weights}, "adam", {.lr = 0.1, .state = int8});
  const std::vector gradients{arrays.add(first), arrays.add(second), arrays.add(Values(128))};
  for (int step = 0; step < 1000; ++step) {
    const Values before = arrays.read(weights);
    optimizer.step({gradients[std::min(step, 2)]});
    ASSERT_THAT(arrays.read(weights), testing::Pointwise(FloatNear(0.101F), before)) << step;
  }
  EXPECT_LT(arrays.read(weights)[1], 0.9F);
  EXPECT_THAT(from_int8(arrays.stored(optimizer.state(0)[0]), reference::StateKind::mean),
              Each(0.0F));
}

TEST_P(Storage, Int8SquaresOutliveTheirMeans) {
  Arrays arrays(executor());
  const Tensor weights = arrays.add({1});
  Optimizer optimizer(executor(), {weights}, "adam", {.eps = 1e-30, .state = int8});
  optimizer.step({arrays.add({1e-15F})});
  const Tensor zero = arrays.add({0});
  for (int step = 0; step < 200; ++step) optimizer.step({zero});
  EXPECT_THAT(arrays.read(weights), ElementsAre(FloatNear(0.995F, 0.005F)));
}

TEST_P(Storage, Int8LetsAWeightRestBesideOneThatMoves) {
  Arrays arrays(executor());
  const Tensor weights = arrays.add({1, 1});
  Optimizer optimizer(executor(), {weights}, "adam", {.state = int8});
  optimizer.step({arrays.add({1, 1})});
  const Tensor only_first = arrays.add({1, 0});
  for (int step = 0; step < 300; ++step) optimizer.step({only_first});
  const float rested = arrays.read(weights)[1];
  for (int step = 0; step < 100; ++step) optimizer.step({only_first});
  EXPECT_EQ(arrays.read(weights)[1], rested);
}

TEST_P(Storage, Int8FollowsF32InUnder2Point2BytesAValue) {
  constexpr int size = 4096;
  Arrays arrays(executor());
  const std::vector<ParamGroup> groups{
      {.params = {arrays.add(Values(size))}},
      {.params = {arrays.add(Values(size))}, .options = {.state = int8}}};
  Optimizer optimizer(executor(), groups, "adam");
  const Tensor gradient = arrays.add(Values(size));
  Random random(4);
  for (int step = 0; step < 300; ++step) {
    Values values(size);
    for (int i = 0; i < size; ++i)
      values[i] = std::ldexp(static_cast<float>(random.below(1000) - 400), -i % 5);
    arrays.write(gradient, values);
    optimizer.step({gradient, gradient});
  }
  const Values exact = arrays.read(groups[0].params[0]);
  Values error = arrays.read(groups[1].params[0]);
  for (int i = 0; i < size; ++i) error[i] = std::abs(error[i] - exact[i]);
  EXPECT_LT(mean_of(error), -0.06 * mean_of(exact));
  EXPECT_LT(optimizer.state(0)[1].bytes() + optimizer.state(1)[1].bytes(), 2.2 * size);
}

INSTANTIATE_TEST_SUITE_P(On, Storage, every_backend(), backend_name);

}  // namespace
}  // namespace fusedstep::test
