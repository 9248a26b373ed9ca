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

/// How the launches of a simulated machine scatter.
struct Machine {
  double own = 0;            ///< For each case, apart from its limit loop.
  double shared = 0;         ///< For a case and its limit loop alike.
  double nights = 0;         ///< Like `shared`, but the same for all launches of a night.
  bool has_mishaps = false;  ///< One launch in 30 of a case takes half as long again.
  double own_nights = 0;     ///< Like `own`, but the same for all launches of a night.
};

struct Trial {
  Machine machine;
  int launches;
  int cases = 8;
  GateOptions options = {};
  int base_nights = 1;

  /// The first case takes `slowdown` times as long.
  std::vector<Launch> night(Noise& noise, double slowdown, int number = 0) const {
    std::vector<Launch> all(launches);
    const double pace = machine.nights * noise.normal();
    std::vector<double> own_pace(cases);
    for (double& own : own_pace) own = machine.own_nights * noise.normal();
    for (Launch& launch : all) {
      for (int i = 0; i < cases; ++i) {
        const double limit = std::exp(pace + machine.shared * noise.normal());
        double ratio =
            std::exp(own_pace[i] + machine.own * noise.normal()) * (i == 0 ? slowdown : 1);
        if (machine.has_mishaps && noise.one_in(30)) ratio *= 1.5;
        launch.readings.push_back({.key = {fmt::format("optim/{}", i), {}},
                                   .run_id = fmt::to_string(number),
                                   .metric = "time",
                                   .levels = {Level{limit * ratio}, Level{ratio}}});
      }
    }
    return all;
  }

  double share(double slowdown, const std::function<bool(const Comparison&)>& counts) const {
    constexpr int trials = 400;
    Noise noise(launches * 1000 + cases);
    int count = 0;
    for (int i = 0; i < trials; ++i) {
      std::vector<Launch> base;
      for (int number = 0; number < base_nights; ++number)
        std::ranges::move(night(noise, 1, number), std::back_inserter(base));
      count += counts(compare(base, night(noise, slowdown), options)) ? 1 : 0;
    }
    return static_cast<double>(count) / trials;
  }

  double false_alarms() const {
    return share(1, [](const Comparison& found) { return found.exit_code() != 0; });
  }
  double caught(double slowdown) const {
    return share(slowdown,
                 [](const Comparison& found) { return found.cases[0].verdict == Verdict::slower; });
  }
};

constexpr Machine quiet{.own = 0.025};
constexpr Machine shared{.own = 0.07, .shared = 0.12, .nights = 0.08, .has_mishaps = true};

TEST(Gate, OnAQuietMachineFiveLaunchesMeetTheTargets) {
  const Trial trial{quiet, 5, 13};
  EXPECT_LE(trial.false_alarms(), 1.0 / 20);
  EXPECT_GE(trial.caught(1.15), 18.0 / 20);
}

TEST(Gate, OnASharedMachineOnlyRatiosMeetTheTargets) {
  Trial trial{shared, 16};
  EXPECT_GT(trial.false_alarms(), 1.0 / 20);
  EXPECT_LT(trial.caught(1.15), 18.0 / 20);
  trial.options.scale = Scale::steadier;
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

TEST(Gate, FewLaunchesCatchADoubling) {
  for (const int launches : {1, 2, 3}) {
    const Trial trial{{.own = 0.06, .shared = 0.06}, launches, 13};
    EXPECT_GE(trial.caught(2), 18.0 / 20) << launches << " launches";
  }
}

TEST(Gate, IntervalsHoldTheTrueChange) {
  const Trial trial{{.own = 0.1}, 9};
  const double held = trial.share(1.3, [](const Comparison& found) {
    return std::ranges::all_of(found.cases, [&](const Judged& judged) {
      const double truth = &judged == found.cases.data() ? 1.3 : 1;
      return judged.shift->low <= truth && truth <= judged.shift->high;
    });
  });
  EXPECT_NEAR(held, 0.95, 0.03);
}

TEST(Gate, TheLaunchesThatItAsksForGiveTheMarginThatItWants) {
  Noise noise(1);
  const auto estimate_from = [&](std::size_t launches) {
    Evidence evidence;
    for (std::size_t i = 0; i < launches; ++i) {
      evidence.base.push_back(0.1 * noise.normal());
      evidence.next.push_back(0.1 * noise.normal());
    }
    return estimate_change(evidence, 0.005);
  };
  const std::size_t launches = launches_for(0.05, estimate_from(1000).noise, 0.005);
  std::vector<double> margins(100);
  for (double& margin : margins) margin = estimate_from(launches).margin;
  EXPECT_NEAR(median(margins), 0.05, 0.005);
}

TEST(Gate, CriticalValuesAreThoseOfTheTables) {
  EXPECT_NEAR(critical_value(0, 0.05), 1.960, 1e-3);
  EXPECT_NEAR(critical_value(4, 0.05), 2.776, 1e-3);
}

}  // namespace
}  // namespace fusedstep::results
