// Ranks must never diverge unnoticed. In each test, rank 1 does something other than the rest.
#include <functional>

#include <gmock/gmock.h>

#include <fusedstep/comm/distributed_optimizer.hpp>
#include <fusedstep/ctest/comm/checked.hpp>
#include <fusedstep/ctest/support/refusal.hpp>

namespace fusedstep::test {
namespace {

using testing::Each;
using testing::HasSubstr;

class Replicas : public testing::Test {
 protected:
  void SetUp() override {
    if (world()->size() == 1) GTEST_SKIP() << "this needs several ranks";
  }

  DistributedOptimizer build(const StepOptions& options = {}, const Strategy& strategy = {}) {
    const std::vector<Tensor> tensors{{weights.data(), 1}, {&weights[1], 1}};
    return {Optimizer(Executor::host(), tensors, "sgd", {.lr = 1}, options), world(Link::windows),
            strategy};
  }

  static void step(DistributedOptimizer& optimizer, float gradient = 1, std::int64_t samples = 1) {
    optimizer.minimize([&](int /*worker*/, std::span<const Tensor> gradients) {
      for (const Tensor& tensor : gradients) std::fill_n(tensor.floats(), tensor.size(), gradient);
      return BatchSums{samples};
    });
  }

  const bool odd = world()->rank() == 1;
  const StepOptions dynamic{.grad_scale = 4, .dynamic_scale = DynamicScale{}};
  Values weights{0, 0};
};

TEST_F(Replicas, AreRefusedIfTheyAreBuiltDifferently) {
  const auto refusal = [&](const StepOptions& usual, const StepOptions& other) {
    return refusal_of([&] { build(odd ? other : usual, {.exchange = {.guard = true}}); });
  };
  EXPECT_THAT(refusal({}, {.grad_scale = 2}), HasSubstr("grad_scale: rank 0 has 1, rank 1 has 2"));
  EXPECT_THAT(refusal({}, {.guard = true}), HasSubstr("the optimizer's guard"));
  EXPECT_THAT(refusal(dynamic, {.guard = true, .grad_scale = 4}), HasSubstr("rank 1 has none"));
  for (const DynamicScale& scale : {DynamicScale{.growth = 3},
                                    {.backoff = 0.25},
                                    {.growth_interval = 2},
                                    {.least = 2},
                                    {.most = 8}}) {
    EXPECT_THAT(refusal(dynamic, {.grad_scale = 4, .dynamic_scale = scale}),
                HasSubstr("disagree on the dynamic scale"));
  }
  EXPECT_THAT(refusal_of([&] {
                DistributedOptimizer(
                    Optimizer(Executor::host(), {Tensor(weights.data(), 2)}, "adam",
                              {.state = odd ? DataType::int8 : DataType::f32}),
                    world());
              }),
              HasSubstr("the storage of parameter 0"));
}

TEST_F(Replicas, AreStoppedBeforeTheStepThatWouldMakeThemDiverge) {
  using Change = std::function<void(Optimizer&)>;
  const std::tuple<StepOptions, Change, const char*> cases[] = {
      {{}, [](Optimizer& one) { one.set_lr(0.5); }, "lr of group 0: rank 0 has 1, rank 1 has 0.5"},
      {{}, [](Optimizer& one) { one.set_options(0, {.maximize = true}); }, "maximize of group 0"},
      {{}, [](Optimizer& one) { one.set_grad_scale(2); }, "grad_scale"},
      {{}, [](Optimizer& one) { one.set_frozen(1); }, "left alone) of parameter 1"},
      {{}, [](Optimizer& one) { one.set_step_counts({1, 9}); }, "the step count of parameter 1"},
      {dynamic, [](Optimizer& one) { one.skip_step(); }, "grad_scale: rank 0 has 4, rank 1 has 2"},
      {dynamic, [](Optimizer& one) { one.set_grad_scale(4); }, "the good steps"}};
  for (const auto& [options, change, named] : cases) {
    // With one worker, the rank that differs hosts none.
    DistributedOptimizer optimizer = build(options, {.exchange = {.workers = 1}});
    step(optimizer);
    const Values before = weights;
    if (odd) change(optimizer.inner());
    EXPECT_THAT(refusal_of([&] { step(optimizer); }), HasSubstr(named));
    EXPECT_EQ(weights, before);
  }
}

TEST_F(Replicas, AreStoppedIfEachSetsAScaleOfItsOwn) {
  DistributedOptimizer optimizer = build(dynamic);
  optimizer.inner().set_grad_scale(odd ? 8 : 2);
  EXPECT_THAT(refusal_of([&] { step(optimizer); }), HasSubstr("rank 0 has 2, rank 1 has 8"));
  optimizer.inner().set_grad_scale(2);
  step(optimizer);
  EXPECT_THAT(weights, Each(-0.5));
}

TEST_F(Replicas, GoOnAfterAChangeThatChangesNothing) {
  DistributedOptimizer optimizer = build(dynamic);
  step(optimizer, 4);
  if (odd) optimizer.inner().load(optimizer.inner().save());
  step(optimizer, 4);
  EXPECT_THAT(weights, Each(-2));
}

TEST_F(Replicas, MustFinishTogetherAndAtOneRate) {
  DistributedOptimizer optimizer = build({}, {.asynchronous = true});
  step(optimizer);
  EXPECT_THAT(refusal_of([&] { odd ? optimizer.finish() : step(optimizer); }),
              HasSubstr("disagree on the call"));
  optimizer.inner().set_lr(odd ? 2 : 1);
  EXPECT_THAT(refusal_of([&] { optimizer.finish(); }), HasSubstr("disagree on lr"));
  EXPECT_THAT(weights, Each(0));
}

TEST_F(Replicas, NeedTheSameBatchesUntilTheyExchange) {
  DistributedOptimizer optimizer = build({}, {.distribute_after_samples = 8});
  EXPECT_THAT(refusal_of([&] { step(optimizer, 4, odd ? 1 : 4); }),
              HasSubstr("distribute_after_samples is reached: rank 0 has 4, rank 1 has 1"));
  step(optimizer, odd ? 5 : 4, 4);
  EXPECT_THAT(refusal_of([&] { optimizer.finish(); }), HasSubstr("parameter 0 have parted"));
  EXPECT_THAT(refusal_of([&] { step(optimizer, 4, 4); }), HasSubstr("parameter 0 have parted"));
}

TEST_F(Replicas, LeaveOutTheSameTensorsOfAPlainSum) {
  // The headers of a small exact sum are attached to its messages, and the others travel apart.
  for (const auto& [codec, size] : {std::pair{"exact", 3}, {"exact", 20'000}, {"bf16", 20'000}}) {
    for (const Link link : {Link::messages, Link::small_windows}) {
      AllReduce sum(Executor::host(), delayed(world(link)), {size, 1},
                    {.codec = codec, .bucket_bytes = 8192});
      Values values(size + 1, 1);
      const Tensor first(values.data(), size);
      const Tensor second(&values[size], 1);
      EXPECT_THAT(refusal_of([&] { sum.run({first, odd ? Tensor() : second}); }),
                  HasSubstr("ranks 0 and 1 leave out different tensors"));
      EXPECT_THAT(values, Each(1));
      sum.run({first, second});
      EXPECT_THAT(values, Each(world()->size()));
    }
  }
}

}  // namespace
}  // namespace fusedstep::test
