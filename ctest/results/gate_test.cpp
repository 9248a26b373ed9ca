#include <functional>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <fusedstep/ctest/results/noise.hpp>
#include <fusedstep/results/gate/comparison.hpp>
#include <fusedstep/results/gate/estimate.hpp>

// Seeded simulations of the gate. test_compare.py has its verdicts and outputs.
namespace fusedstep::results {
namespace {

using test::Noise;

/// The noise of a simulated machine, as standard deviations of the logarithm of a time.
struct Machine {
  double own = 0;             ///< The noise of a case alone.
  double shared = 0;          ///< The noise that a case has in common with its limit loop.
  double nights = 0;          ///< Like `shared`, but the same for all launches of a night.
  bool has_outliers = false;  ///< One launch in 30 of a case takes half as long again.
  double own_nights = 0;      ///< Like `own`, but the same for all launches of a night.
};

struct Trial {
  Machine machine;
  int launches;
  int cases = 8;
  GateOptions options = {};
  int base_nights = 1;
  int base_launches = launches;  ///< The base's launches in each night.

  /// Simulates `count` launches of one night, in which the first case takes `slowdown` times as
  /// long.
  std::vector<Launch> night(Noise& noise, int count, double slowdown, int number = 0) const {
    std::vector<Launch> all(count);
    const double pace = machine.nights * noise.normal();
    std::vector<double> own_pace(cases);
    for (double& own : own_pace) own = machine.own_nights * noise.normal();
    for (Launch& launch : all) {
      for (int i = 0; i < cases; ++i) {
        const double limit = std::exp(pace + machine.shared * noise.normal());
        double ratio =
            std::exp(own_pace[i] + machine.own * noise.normal()) * (i == 0 ? slowdown : 1);
        if (machine.has_outliers && noise.one_in(30)) ratio *= 1.5;
        launch.cases.push_back({.key = {fmt::format("optim/{}", i), {}},
                                .run_id = fmt::to_string(number),
                                .metric = "time",
                                .measurements = {Measurement{limit * ratio}, Measurement{ratio}}});
      }
    }
    return all;
  }

  /// Returns the fraction of simulated comparisons for which `counts` is true.
  double fraction_where(double slowdown,
                        const std::function<bool(const Comparison&)>& counts) const {
    constexpr int trials = 400;
    Noise noise(launches * 1000 + cases);
    int count = 0;
    for (int i = 0; i < trials; ++i) {
      std::vector<Launch> base;
      for (int number = 0; number < base_nights; ++number)
        std::ranges::move(night(noise, base_launches, 1, number), std::back_inserter(base));
      count += counts(compare(base, night(noise, launches, slowdown), options)) ? 1 : 0;
    }
    return static_cast<double>(count) / trials;
  }

  double false_alarms() const {
    return fraction_where(1, [](const Comparison& found) { return found.exit_code() != 0; });
  }
  double caught(double slowdown) const {
    return fraction_where(slowdown, [](const Comparison& found) {
      return found.cases[0].outcome == GateOutcome::slower;
    });
  }
};

constexpr Machine quiet{.own = 0.025};
constexpr Machine shared{.own = 0.07, .shared = 0.12, .nights = 0.08, .has_outliers = true};

TEST(Gate, OnAQuietMachineFiveLaunchesMeetTheTargets) {
  const Trial trial{quiet, 5, 13};
  EXPECT_LE(trial.false_alarms(), 1.0 / 20);
  EXPECT_GE(trial.caught(1.15), 18.0 / 20);
}

TEST(Gate, OnASharedMachineOnlyRatiosMeetTheTargets) {
  Trial trial{shared, 16};
  EXPECT_GT(trial.false_alarms(), 1.0 / 20);
  EXPECT_LT(trial.caught(1.15), 18.0 / 20);
  trial.options.relative_to = RelativeTo::automatic;
  EXPECT_LE(trial.false_alarms(), 1.0 / 20);
  EXPECT_GE(trial.caught(1.15), 18.0 / 20);
}

TEST(Gate, SeveralNightsInTheBaseAllowForDriftThatNoRatioCancels) {
  Trial trial{{.own = 0.04, .own_nights = 0.025}, 12};
  EXPECT_GT(trial.false_alarms(), 4.0 / 20);
  trial.base_nights = 14;
  EXPECT_LE(trial.false_alarms(), 2.0 / 20);
  EXPECT_GE(trial.caught(1.15), 18.0 / 20);
}

TEST(Gate, FalseAlarmsStayRareWithAnyNumberOfCasesAndLaunches) {
  for (const int cases : {1, 40}) {
    for (const int launches : {1, 2, 3, 8}) {
      const Trial trial{{.own = 0.08}, launches, cases};
      EXPECT_LE(trial.false_alarms(), 1.0 / 20) << cases << " cases, " << launches << " launches";
    }
  }
}

TEST(Gate, FalseAlarmsStayRareAgainstABaseOfFewerLaunches) {
  for (const int base_launches : {1, 2, 3}) {
    const Trial trial{.machine = {.own = 0.08}, .launches = 12, .base_launches = base_launches};
    EXPECT_LE(trial.false_alarms(), 1.0 / 20) << base_launches << " launches in the base";
  }
}

/// Lengthens the case in one launch: by itself, with its limit loop and baseline, or by some of its
/// samples.
void slow_down(CaseSummary& summary, Noise& noise) {
  const double factor = std::exp(0.002 * std::pow(2000, noise.uniform()));
  const bool with_other_ops = noise.one_in(3);
  for (Measurement& measurement : summary.measurements) {
    if (!with_other_ops || &measurement == summary.measurements.data()) measurement.value *= factor;
    if (noise.one_in(4)) measurement.log_error += noise.uniform();
  }
}

TEST(Gate, ASlowerLaunchNeverTurnsAFailureIntoAPass) {
  Noise noise(2);
  const auto up_to = [&](int most) { return 1 + static_cast<int>(noise.uniform() * most); };
  int failures = 0;
  constexpr int trials = 600;
  for (int number = 0; number < trials; ++number) {
    const double scatter = 0.001 * std::pow(200, noise.uniform());
    const Trial trial{
        .machine = {.own = scatter, .shared = scatter, .nights = scatter, .has_outliers = true},
        .launches = up_to(18),
        .cases = 1,
        .options = {.relative_to = static_cast<RelativeTo>(number % 4)}};
    const auto night = [&](int count, double slowdown, int run) {
      std::vector<Launch> all = trial.night(noise, count, slowdown, run);
      for (Launch& launch : all) {
        auto& measurements = launch.cases[0].measurements;
        measurements[2].value = measurements[1].value * std::exp(scatter * noise.normal() / 4);
      }
      return all;
    };
    std::vector<Launch> base;
    for (int run = up_to(3); run > 0; --run)
      std::ranges::move(night(up_to(6), 1, run), std::back_inserter(base));
    std::vector<Launch> next = night(trial.launches, 1 + 0.4 * noise.uniform(), 0);

    Comparison before = compare(base, next, trial.options);
    for (int step = 0; step < 12; ++step) {
      slow_down(next[up_to(trial.launches) - 1].cases[0], noise);
      const Comparison after = compare(base, next, trial.options);
      ASSERT_GE(after.exit_code(), before.exit_code()) << "trial " << number << ", step " << step;
      ASSERT_GE(after.cases[0].change->low, before.cases[0].change->low * (1 - 1e-6))
          << "trial " << number << ", step " << step;
      failures += before.exit_code() == 3 ? 1 : 0;
      before = after;
    }
  }
  // The property says nothing unless both outcomes are common.
  EXPECT_GT(failures, 2 * trials);
  EXPECT_LT(failures, 11 * trials);
}

TEST(Gate, FewLaunchesCatchADoubling) {
  for (const int launches : {1, 2, 3}) {
    const Trial trial{{.own = 0.06, .shared = 0.06}, launches, 13};
    EXPECT_GE(trial.caught(2), 18.0 / 20) << launches << " launches";
  }
}

TEST(Gate, IntervalsHoldTheTrueChange) {
  const Trial trial{{.own = 0.1}, 9};
  const double held = trial.fraction_where(1.3, [](const Comparison& found) {
    return std::ranges::all_of(found.cases, [&](const CaseComparison& compared) {
      const double truth = &compared == found.cases.data() ? 1.3 : 1;
      return compared.change->low <= truth && truth <= compared.change->high;
    });
  });
  EXPECT_NEAR(held, 0.95, 0.03);
}

TEST(Gate, TheLaunchesThatItAsksForGiveTheMarginThatItWants) {
  Noise noise(1);
  const auto estimate_from = [&](std::size_t launches) {
    LogSamples samples;
    for (std::size_t i = 0; i < launches; ++i) {
      samples.base.push_back(0.1 * noise.normal());
      samples.next.push_back(0.1 * noise.normal());
    }
    return estimate_change(samples, 0.005);
  };
  const std::size_t launches = launches_needed_for(0.05, estimate_from(1000).noise, 0.005);
  std::vector<double> margins(100);
  for (double& margin : margins) margin = estimate_from(launches).margin_below;
  EXPECT_NEAR(median(margins), 0.05, 0.005);
}

TEST(Gate, CriticalValuesAreThoseOfTheTables) {
  EXPECT_NEAR(critical_value(0, 0.05), 1.960, 1e-3);
  EXPECT_NEAR(critical_value(4, 0.05), 2.776, 1e-3);
}

}  // namespace
}  // namespace fusedstep::results
