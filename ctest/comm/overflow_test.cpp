// A step is either applied whole or leaves no trace. These tests run alone and on several ranks.
#include <cmath>
#include <limits>

#include <gmock/gmock.h>

#include <fusedstep/comm/distributed_optimizer.hpp>
#include <fusedstep/ctest/comm/checked.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/ctest/support/refusal.hpp>

namespace fusedstep::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsNan;

class Overflow : public OnEveryBackend {};

std::vector<reference::Worker> workers_with(const std::vector<Values>& gradients) {
  std::vector<reference::Worker> workers;
  workers.reserve(gradients.size());
  for (const Values& gradient : gradients) workers.push_back({{gradient}});
  return workers;
}

bool are_finite(const Values& values) {
  return std::ranges::all_of(values, [](float x) { return std::isfinite(x); });
}

TEST_P(Overflow, WithoutTheGuardSpoilsOnlyItsOwnCall) {
  for (const CodecInfo& codec : codec_table()) {
    CheckedSum<float> sum(executor(), {40}, {.codec = std::string(codec.name), .workers = 2});
    const Values fine = Random(3).values(40);
    for (const float bad : {NAN, INFINITY, -INFINITY, std::numeric_limits<float>::max()}) {
      SCOPED_TRACE(testing::Message() << codec.name << ", " << bad);
      Values spoilt = fine;
      spoilt[5] = spoilt[6] = bad;
      const Values result = sum.run(workers_with({spoilt, fine}));
      EXPECT_TRUE(std::isfinite(bad) || !are_finite(result));
      for (const LiveResiduals& part : sum.real().list_residuals())
        EXPECT_TRUE(are_finite(Arrays(executor()).read(part.values)));
      if (!std::isfinite(bad)) {
        EXPECT_TRUE(are_finite(sum.run(workers_with({fine, fine}))));
      }
    }
  }
}

TEST_P(Overflow, OfF16ShowsInAnUnguardedResult) {
  CheckedSum<float> sum(executor(), {3}, {.codec = "f16", .workers = 2});
  EXPECT_THAT(sum.run(workers_with({{7e4F, 4e4F, 1}, {0, 4e4F, 2}})),
              ElementsAre(IsNan(), IsNan(), 3));
  EXPECT_THAT(sum.run(workers_with({{1, 1, 1}, {2, 2, 2}})), Each(3));
}

TEST_P(Overflow, OfF16SkipsAGuardedCallWhereverItHappens) {
  const Values small{0.1F, 0.2F};
  const auto expect_skip = [&](AllReduceOptions options, const std::vector<Values>& gradients) {
    options.codec = "f16";
    options.guard = true;
    CheckedSum<float> sum(executor(), {2}, options);
    sum.run(workers_with({small, small}));
    const Residuals before = sum.real().save_residuals();
    EXPECT_THAT(sum.run(workers_with(gradients)), IsEmpty());
    EXPECT_EQ(sum.real().save_residuals(), before);
    EXPECT_THAT(sum.run(workers_with({small, small})), testing::SizeIs(2));
  };
  expect_skip({.reduction = Reduction::mean, .workers = 2}, {{65520, 0.3F}, small});
  expect_skip({.workers = 2}, {{4e4F, 0.3F}, {4e4F, 0.7F}});
  expect_skip({.reduction = Reduction::mean, .groups = {2}}, {{1e5F, 0.3F}, {1e5F, 0.7F}});
  expect_skip({.workers = 2, .encoding = {.exact_below = 2}}, {{1e5F, 0.3F}, {-1e5F, 0.7F}});
}

TEST_P(Overflow, SkipsNothingThatFitsF16) {
  CheckedSum<float> sum(executor(), {2}, {.codec = "f16", .workers = 2, .guard = true});
  EXPECT_THAT(sum.run(workers_with({{65504, 6e4F}, {0, -6e4F}})), ElementsAre(65504, 0));
  CheckedSum<float> exact(
      executor(), {1},
      {.codec = "f16", .workers = 1, .guard = true, .encoding = {.exact_below = 2}});
  EXPECT_THAT(exact.run(workers_with({{1e6F}})), ElementsAre(1e6F));
}

TEST_P(Overflow, InOneOwnersTensorSkipsAReduceScatterOnAllRanks) {
  CheckedSum<float, ReduceScatter> sum(executor(), {1},
                                       {.codec = "f16", .guard = true, .groups = {2}}, world(),
                                       {world()->size() - 1});
  EXPECT_THAT(sum.run(workers_with({{1e5F}, {1e5F}})), IsEmpty());
  EXPECT_THAT(sum.run(workers_with({{1e5F}, {1}})), testing::SizeIs(1));
}

TEST_P(Overflow, OfARescaledResidualIsNoticed) {
  Arrays arrays(executor());
  AllReduce sum(executor(), single_process_transport(), {1}, {.codec = "f16", .guard = true});
  EXPECT_FALSE(sum.run({arrays.add({2049})}).skipped());  // It leaves a residual of 1.
  sum.rescale_residuals(1e5);
  EXPECT_TRUE(sum.run({arrays.add({1})}).skipped());
  sum.rescale_residuals(1e30);
  sum.rescale_residuals(1e30);
  EXPECT_THAT(arrays.read(sum.worker_residual(0)), Each(0));
}

TEST_P(Overflow, IsUndoneOnRequest) {
  Arrays arrays(executor());
  AllReduce sum(executor(), world(), {4}, {.codec = "sign"});
  const auto run = [&] { sum.run({arrays.add({1, 3, -2, -6})}); };
  run();
  EXPECT_THAT(refusal_of([&] { sum.undo(); }), HasSubstr("allow_undo"));
  sum.allow_undo(true);
  const Residuals before = sum.save_residuals();
  run();
  EXPECT_NE(sum.save_residuals(), before);
  sum.undo();
  sum.undo();
  EXPECT_EQ(sum.save_residuals(), before);
  run();
  sum.rescale_residuals(2);
  EXPECT_THAT(refusal_of([&] { sum.undo(); }), HasSubstr("rescaled"));
}

struct Trained {
  Values weights;
  Residuals residuals;
  std::vector<bool> skipped = {};
};

/// Runs plain SGD through `sign` with one worker, and takes a step for each of `gradients`.
Trained train(const Executor& executor, DataType type, const StepOptions& options,
              Strategy strategy, const std::vector<Values>& gradients) {
  Arrays arrays(executor);
  const Tensor weights = arrays.add_as(type, Values(4));
  strategy.exchange.codec = "sign";
  strategy.exchange.workers = 1;
  DistributedOptimizer optimizer(Optimizer(executor, {weights}, "sgd", {.lr = 1}, options), world(),
                                 strategy);
  std::vector<bool> skipped;
  for (const Values& gradient : gradients) {
    const Tensor given = arrays.add(gradient);
    optimizer.step(std::vector<WorkerBatch>(optimizer.local_workers().count, {{&given, 1}}));
    skipped.push_back(optimizer.last().skipped());
  }
  optimizer.finish();
  return {arrays.read(weights), optimizer.exchange().save_residuals(), skipped};
}

TEST_P(Overflow, InTheUpdateLeavesNoMoreThanAnInfinityDoes) {
  struct Case {
    DataType type;
    StepOptions options;
    bool guards_exchange;
    float large;
  };
  for (const Case& one : {Case{DataType::f16, {.guard = true, .grad_scale = 64}, false, 3e5F},
                          {DataType::f16, {.dynamic_scale = DynamicScale{}}, false, 3e5F},
                          {DataType::f32, {.guard = true, .grad_scale = 1e-20}, false, 1e25F},
                          {DataType::f32, {.grad_scale = 1e-20}, true, 1e25F}}) {
    for (const bool asynchronous : {false, true}) {
      const Values fine{1, 3, -2, -6};
      const auto after = [&](float first) {
        return train(executor(), one.type, one.options,
                     {.exchange = {.guard = one.guards_exchange},
                      .residual_decay = 0.5,
                      .asynchronous = asynchronous},
                     {fine, {first, 0, 0, 0}, fine, fine});
      };
      const Trained found = after(one.large);
      const Trained expected = after(INFINITY);
      EXPECT_THAT(found.skipped, ElementsAre(false, !asynchronous, asynchronous, false));
      EXPECT_TRUE(same_bits(found.weights, expected.weights));
      EXPECT_EQ(found.residuals, expected.residuals);
    }
  }
}

TEST_P(Overflow, IsJudgedAfterTheCodec) {
  // The codec spreads the first value over four, which f16 weights can take.
  const Trained found = train(executor(), DataType::f16, {.guard = true, .grad_scale = 1024}, {},
                              {{131072, 0, 0, 0}});
  EXPECT_THAT(found.weights, Each(-32));
}

TEST(LoadedResiduals, DropWhatIsNotFinite) {
  AllReduce sum(Executor::host(), single_process_transport(), {1}, {.codec = "int8"});
  Residuals saved = sum.save_residuals();
  for (ResidualPart& part : saved.parts) part.bytes = array_of(Values{NAN}).bytes;
  sum.load_residuals(saved);
  float value = 127;
  sum.run({Tensor(&value, 1)});
  EXPECT_FLOAT_EQ(value, 127);
}

INSTANTIATE_TEST_SUITE_P(On, Overflow, every_backend(), backend_name);

}  // namespace
}  // namespace fusedstep::test
