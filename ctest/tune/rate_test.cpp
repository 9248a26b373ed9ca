#include <cmath>

#include <gmock/gmock.h>

#include <fusedstep/ctest/comm/world.hpp>
#include <fusedstep/ctest/support/refusal.hpp>
#include <fusedstep/suite/tune/rate_search.hpp>

namespace fusedstep::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using tune::RateSearch;
using tune::RateTrial;

RateSearch search_of(const std::vector<double>& losses, tune::RateOptions options = {}) {
  options.steps = std::ssize(losses);
  auto next = losses.begin();
  return tune::find_rate([&](double /*lr*/) { return *next++; }, options, world());
}

std::vector<double> rates_of(const RateSearch& search) {
  std::vector<double> rates(search.trials.size());
  std::ranges::transform(search.trials, rates.begin(), &RateTrial::lr);
  return rates;
}

constexpr tune::RateOptions unsmoothed{
    .min_lr = 1e-4, .smoothing = 0, .skip_first = 0, .skip_last = 0};

TEST(RateSearch, TakesCentralSlopesPerLogRate) {
  const RateSearch search = search_of({1, 0.95, 0.6, 0.2, 0.3}, unsmoothed);
  EXPECT_THAT(rates_of(search), ElementsAre(1e-4, 1e-3, 1e-2, 1e-1, 1));
  EXPECT_EQ(search.lr, 1e-2);

  // By rate the first slope is the steepest, and by its logarithm the last.
  tune::RateOptions linear = unsmoothed;
  linear.mode = tune::RateMode::linear;
  linear.min_lr = 0.2;
  const RateSearch even = search_of({1, 0.8, 0.65, 0.5, 0.35}, linear);
  EXPECT_THAT(rates_of(even), ElementsAre(0.2, 0.4, 0.6, 0.8, 1));
  EXPECT_EQ(even.lr, 1);
}

TEST(RateSearch, DoesNotTakeTheEndOfASpikeForADescent) {
  EXPECT_EQ(search_of({1, 0.5, 1.9, 1.9, 0.6}, unsmoothed).lr, 1e-4);
}

TEST(RateSearch, CorrectsTheAverageForItsBias) {
  const RateSearch search = search_of({1, 3, 2});
  EXPECT_NEAR(search.trials[1].smoothed, (0.98 * 0.02 + 0.02 * 3) / (1 - 0.98 * 0.98), 1e-12);
  const RateSearch flat = search_of(std::vector(100, 2.0));
  EXPECT_THAT(flat.trials, Each(Field(&RateTrial::smoothed, 2)));
  EXPECT_EQ(flat.lr, std::nullopt);
  EXPECT_THAT(flat.reason, HasSubstr("fell at none"));
}

TEST(RateSearch, NeedsThirteenPoints) {
  std::vector<double> losses{12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1};
  EXPECT_EQ(search_of(losses).lr, std::nullopt);
  EXPECT_THAT(search_of(losses).reason, HasSubstr("there are 12"));
  losses.push_back(-100);
  const RateSearch search = search_of(losses);
  EXPECT_EQ(search.lr, search.trials[10].lr);
}

TEST(RateSearch, StopsOnlyAboveAPositiveBestOrAtWhatIsNotFinite) {
  const auto steps = [](const std::vector<double>& losses, double factor) {
    return search_of(losses, {.smoothing = 0, .stop_factor = factor}).trials.size();
  };
  EXPECT_EQ(steps({2, 1, 4, 4.1, 1}, 4), 4);
  EXPECT_EQ(steps({2, 1, 4, 4.1, 1}, 2), 3);
  EXPECT_EQ(steps({2, 1, 4, 4.1, 1}, 0), 5);
  EXPECT_EQ(steps({-1, -2, -1, 50, 1}, 4), 5);
  EXPECT_EQ(steps({0, 1, 2}, 4), 3);
  EXPECT_EQ(steps({1, HUGE_VAL, 1}, 0), 2);
  const RateSearch search = search_of({1, 0.9, 0.5, std::nan(""), 0}, unsmoothed);
  EXPECT_EQ(search.end, RateSearch::End::not_finite);
  EXPECT_EQ(search.lr, 1e-2);
}

TEST(RateSearch, KeepsCloseRatesApart) {
  const auto rates =
      rates_of(search_of(std::vector(1000, 1.0), {.min_lr = 0.1, .max_lr = 0.1000001}));
  EXPECT_EQ(std::ranges::adjacent_find(rates, std::greater_equal()), rates.end());
}

TEST(RateSearch, RanksAgreeOnLossesEndsAndFailures) {
  const int rank = world()->rank();
  const int last = world()->size() - 1;
  const RateSearch search = search_of({1.0 + rank, rank == last ? std::nan("") : 1, 1});
  EXPECT_DOUBLE_EQ(search.trials.at(0).loss, 1 + last / 2.0);
  EXPECT_EQ(search.trials.size(), 2);
  const auto step = [&](double /*lr*/) {
    return rank == last ? throw std::runtime_error("no data") : 1.0;
  };
  EXPECT_THAT(failure_of([&] { tune::find_rate(step, {}, world()); }), HasSubstr("no data"));
}

TEST(RateSearch, RefusesRanksWithDifferentOptions) {
  if (world()->size() == 1) GTEST_SKIP() << "this needs several ranks";
  EXPECT_THAT(refusal_of([] { search_of(std::vector(2 + world()->rank(), 1.0)); }),
              HasSubstr("disagree"));
}

TEST(RateSearch, RefusesBadOptions) {
  EXPECT_THAT(refusal_of([] { search_of({1}); }), HasSubstr("1 steps"));
  EXPECT_THAT(refusal_of([] { search_of({1, 1}, {.min_lr = 0}); }), HasSubstr("min_lr is 0"));
  EXPECT_THAT(refusal_of([] { search_of({1, 1}, {.min_lr = 2}); }), HasSubstr("must rise"));
  EXPECT_THAT(refusal_of([] { search_of({1, 1}, {.smoothing = 1}); }), HasSubstr("smoothing"));
  EXPECT_THAT(refusal_of([] { search_of({1, 1}, {.stop_factor = 1}); }), HasSubstr("stop_factor"));
}

/// Returns the weights after six steps on a quadratic objective. If `searches`, a search follows
/// the third step, and if `fails` it ends in an exception.
std::vector<float> trained(const Strategy& strategy, bool searches, bool fails) {
  std::vector<float> weights(3000);
  for (std::size_t i = 0; i < weights.size(); ++i) weights[i] = std::sin(static_cast<float>(i));
  DistributedOptimizer optimizer(
      Optimizer(Executor::host(), {{weights.data(), std::ssize(weights)}}, "adamw", {.lr = 0.01},
                {.dynamic_scale = DynamicScale{.growth_interval = 2}}),
      world(), strategy);
  const auto step = [&] {
    optimizer.minimize([&](int worker, std::span<const Tensor> gradients) {
      const auto scale = static_cast<float>(optimizer.inner().grad_scale());
      for (std::size_t i = 0; i < weights.size(); ++i)
        gradients[0].floats()[i] = scale * (weights[i] + static_cast<float>(worker));
      return BatchSums{1, static_cast<double>(weights[1] * weights[1])};
    });
    if (fails && optimizer.inner().settings().lr > 0.02) throw std::runtime_error("enough");
    return optimizer.last().loss;
  };
  for (int i = 0; i < 6; ++i) {
    if (i == 3 && searches) {
      EXPECT_EQ(failure_of([&] { tune::find_rate(optimizer, step, {.steps = 20}); }),
                fails ? "enough" : "nothing failed");
    }
    step();
  }
  optimizer.finish();
  return weights;
}

TEST(RateSearch, LeavesNoTraceInATraining) {
  for (const bool asynchronous : {false, true}) {
    for (const char* codec : {"sign", "int4"}) {
      Strategy strategy{.exchange = {.codec = codec, .workers = 4}, .asynchronous = asynchronous};
      if (codec == std::string("int4")) strategy.exchange.encoding.rounding = Rounding::stochastic;
      const std::vector<float> alone = trained(strategy, false, false);
      EXPECT_EQ(trained(strategy, true, false), alone) << codec << asynchronous;
      EXPECT_EQ(trained(strategy, true, true), alone) << codec << asynchronous;
    }
  }
}

}  // namespace
}  // namespace fusedstep::test
