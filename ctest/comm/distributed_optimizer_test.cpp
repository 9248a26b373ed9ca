#include <gmock/gmock.h>

#include <fusedstep/comm/dealing.hpp>
#include <fusedstep/comm/distributed_optimizer.hpp>
#include <fusedstep/ctest/comm/checked.hpp>
#include <fusedstep/ctest/support/refusal.hpp>

namespace fusedstep::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Returns plain SGD with a rate of 1, on tensors of one value each.
template <class Real>
DistributedOptimizer descent(std::vector<Real>& weights, int workers, Strategy strategy = {}) {
  std::vector<Tensor> tensors;
  tensors.reserve(weights.size());
  for (Real& weight : weights) tensors.emplace_back(&weight, 1);
  strategy.exchange.workers = workers;
  return {Optimizer(Executor::host(), tensors, "sgd", {.lr = 1}), world(), strategy};
}

TEST(DistributedOptimizer, TakesFiveSamplesOnTwoWorkersInThreeSteps) {
  const Values samples{2, 4, 10, 30, 7};
  Values weight{static_cast<float>(world()->rank())};
  DistributedOptimizer optimizer = descent(weight, 2);
  std::size_t first = 0;
  const auto backward = [&](int worker, std::span<const Tensor> gradients) -> BatchSums {
    if (first + worker >= samples.size()) return {0, std::nan("")};
    const float sample = *gradients[0].floats() = samples[first + worker];
    return {1, static_cast<double>(sample), 0.5};
  };
  std::vector<double> losses;
  for (; optimizer.minimize(backward); first += 2) {
    losses.push_back(optimizer.last().loss);
    EXPECT_EQ(optimizer.last().metric, 0.5);
  }
  EXPECT_THAT(losses, ElementsAre(3, 20, 7));
  EXPECT_THAT(weight, ElementsAre(-30));
  EXPECT_THAT(optimizer.inner().step_counts(), ElementsAre(3));
  EXPECT_EQ(optimizer.position().samples, 5);
}

TEST(DistributedOptimizer, LeavesTensorsAlone) {
  Values weights{0, 0, 0};
  DistributedOptimizer optimizer = descent(weights, 3, {.exchange = {.codec = "sign"}});
  optimizer.inner().set_frozen(2);
  const auto backward = [&](int /*worker*/, std::span<const Tensor> gradients) {
    EXPECT_TRUE(gradients[2].absent());
    for (const Tensor& gradient : gradients) std::fill_n(gradient.floats(), gradient.size(), 1);
    return BatchSums{};
  };
  optimizer.minimize(backward, {0});
  optimizer.minimize(backward);
  EXPECT_THAT(weights, ElementsAre(-1, -2, 0));
  EXPECT_THAT(optimizer.inner().step_counts(), ElementsAre(1, 2, 0));
  EXPECT_THAT(refusal_of([&] { optimizer.minimize(backward, {3}); }), HasSubstr("no parameter 3"));
}

TEST(DistributedOptimizer, IsStaleByExactlyOneStepAndKeepsDoublesWhole) {
  std::vector<double> weight{world()->rank() == 0 ? 0x1p-40 : 9};
  DistributedOptimizer optimizer = descent(weight, 0, {.asynchronous = true});
  std::vector<double> seen;
  for (const double gradient : {1.0, 10.0, 100 + 0x1p-30}) {
    optimizer.step({Tensor(&gradient, 1)});
    seen.push_back(weight[0] - 0x1p-40);
  }
  optimizer.finish();
  optimizer.finish();
  EXPECT_THAT(seen, ElementsAre(0, -1, -11));
  EXPECT_EQ(weight[0] - 0x1p-40, -111 - 0x1p-30);
}

TEST(DistributedOptimizer, AveragesDoublesInSinglePrecisionIfAsked) {
  std::vector<double> weight{0};
  const double gradient = 1 + 0x1p-30;
  DistributedOptimizer optimizer = descent(weight, 0, {.exchange_type = DataType::f32});
  optimizer.step({Tensor(&gradient, 1)});
  EXPECT_THAT(weight, ElementsAre(-1));
  EXPECT_EQ(optimizer.mean_gradients()[0].type(), DataType::f32);
  EXPECT_EQ(optimizer.applied_gradients()[0].type(), DataType::f64);

  Values single{0};
  EXPECT_THAT(refusal_of([&] { descent(single, 0, {.exchange_type = DataType::f64}); }),
              HasSubstr("exchange_type is f64"));
}

TEST(DistributedOptimizer, BacksOffOnceForOverflowsAtOneScale) {
  Values weight{0};
  const StepOptions dynamic{.grad_scale = 1024, .dynamic_scale = DynamicScale{}};
  DistributedOptimizer optimizer(
      Optimizer(Executor::host(), {Tensor(weight.data(), 1)}, "sgd", {.lr = 1}, dynamic), world(),
      {.asynchronous = true});
  for (int step = 0; step < 5; ++step) {
    const float gradient = optimizer.inner().grad_scale() > 512 ? INFINITY : 512;
    optimizer.step({Tensor(&gradient, 1)});
  }
  optimizer.finish();
  EXPECT_EQ(optimizer.inner().grad_scale(), 512);
  EXPECT_THAT(weight, ElementsAre(-3));
}

TEST(DistributedOptimizer, RefusesInnerOptimizersThatWouldGoWrong) {
  Arrays arrays(Executor::host());
  const auto refusal_for = [&](DataType type, double lr) {
    return refusal_of([&] {
      DistributedOptimizer(
          Optimizer(Executor::host(), {arrays.add_as(type, {1})}, "sgd", {.lr = lr}), world(),
          {.exchange = {.guard = true}});
    });
  };
  EXPECT_THAT(refusal_for(DataType::f16, 1), HasSubstr("may overflow f16"));
  if (world()->size() > 1) {
    EXPECT_THAT(refusal_for(DataType::f32, world()->rank()), HasSubstr("disagree on lr"));
  }
}

TEST(DistributedOptimizer, MayEndWithGradientsOnTheirWay) {
  Values weight{0};
  const float gradient = 1;
  descent(weight, 0, {.asynchronous = true}).step({Tensor(&gradient, 1)});
  descent(weight, 0).step({Tensor(&gradient, 1)});
  EXPECT_THAT(weight, ElementsAre(-1));
}

TEST(DistributedOptimizer, SendsNothingUntilItDistributes) {
  Values weight{0};
  DistributedOptimizer optimizer = descent(weight, 4, {.distribute_after_samples = 8});
  std::vector<int> workers;
  for (int step = 0; step < 3; ++step) {
    EXPECT_EQ(optimizer.bytes_sent() + optimizer.encoded_bytes(), 0);
    workers.push_back(optimizer.workers());
    optimizer.minimize([&](int /*worker*/, std::span<const Tensor> gradients) {
      const std::int64_t samples = 4 / optimizer.workers();
      *gradients[0].floats() = static_cast<float>(samples);
      return BatchSums{samples};
    });
  }
  EXPECT_THAT(workers, ElementsAre(1, 1, 4));
  EXPECT_THAT(weight, ElementsAre(-3));
  EXPECT_EQ(optimizer.encoded_bytes(), 4);
}

TEST(DistributedOptimizer, BroadcastsMastersAndCopiesAndTakesNarrowGradients) {
  Arrays arrays(Executor::host());
  const float start = world()->rank() == 0 ? 1 : 7;
  const Tensor narrow = arrays.add_as(DataType::bf16, {start});
  const Tensor copy = arrays.add_as(DataType::f16, {start});
  const std::vector<ParamGroup> groups{{.params = {narrow}},
                                       {.params = {arrays.add({start})}, .copies = {copy}}};
  DistributedOptimizer optimizer(Optimizer(Executor::host(), groups, "sgd", {.lr = 0.25}), world());
  EXPECT_THAT(arrays.read(narrow), ElementsAre(1));
  EXPECT_THAT(arrays.read(copy), ElementsAre(1));
  optimizer.step({arrays.add_as(DataType::bf16, {4}), Tensor()}, {2});
  EXPECT_THAT(arrays.read(narrow), ElementsAre(0.5));
  EXPECT_THAT(optimizer.inner().step_counts(), ElementsAre(1, 0));
}

TEST(DistributedOptimizer, RefusesMistakesAndGoesOn) {
  Values weight{0};
  EXPECT_THAT(refusal_of([&] { descent(weight, 1, {.residual_decay = 2}); }),
              HasSubstr("residual_decay is 2"));
  EXPECT_THAT(refusal_of([&] { descent(weight, 1, {.exact_steps = -1}); }),
              HasSubstr("exact_steps is -1"));
  EXPECT_THAT(refusal_of([&] { descent(weight, 9, {.exchange = {.deal = {3}}}); }),
              HasSubstr("the deal"));
  if (world()->size() > 1) {
    EXPECT_THAT(refusal_of([&] { descent(weight, 1, {.asynchronous = world()->rank() == 1}); }),
                HasSubstr("disagree on asynchronous: rank 0 has false, rank 1 has true"));
  }
  DistributedOptimizer optimizer = descent(weight, 0);
  const Values two{1, 1};
  EXPECT_THAT(refusal_of([&] { optimizer.step({Tensor(two.data(), 2)}); }),
              HasSubstr("gradient 0"));
  EXPECT_THAT(refusal_of([&] { optimizer.step({Tensor(two.data(), 1)}, {-1}); }),
              HasSubstr("-1 samples"));
  EXPECT_THAT(refusal_of([&] { optimizer.resume({.due = Position::Due::mean}); }),
              HasSubstr("not asynchronous"));
  optimizer.step({Tensor(two.data(), 1)});
  EXPECT_THAT(weight, ElementsAre(-1));
}

TEST(Dealing, EndsTheSlowestRankSoonest) {
  const auto deal = [](int workers, const std::vector<double>& speeds) {
    return deal_by_speed(workers, speeds);
  };
  EXPECT_THAT(deal(8, {3, 1}), ElementsAre(6, 2));
  EXPECT_THAT(deal(8, {1, 1, 1}), ElementsAre(3, 3, 2));
  EXPECT_THAT(deal(2, {0.1, 1, 0}), ElementsAre(0, 2, 0));
  EXPECT_THAT(refusal_of([&] { deal(2, {0, 0}); }), HasSubstr("no rank has a speed"));
  EXPECT_THAT(refusal_of([&] { deal(2, {1, std::nan("")}); }), HasSubstr("rank 1"));
}

TEST(Dealing, GivesAllRanksTheSameMeasuredSpeeds) {
  int calls = 0;
  const std::vector<double> speeds = measure_speeds(*world(), [&] { ++calls; }, 0.001);
  EXPECT_GE(calls, 2);
  ASSERT_EQ(std::ssize(speeds), world()->size());
  EXPECT_THAT(detail::gather(*world(), speeds.back()), testing::Each(speeds.back()));
}

}  // namespace
}  // namespace fusedstep::test
