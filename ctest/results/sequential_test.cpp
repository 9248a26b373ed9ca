#include <algorithm>
#include <cmath>
#include <vector>

#include <gtest/gtest.h>

#include <fusedstep/results/gate/sequential.hpp>

#include "noise.hpp"

namespace fusedstep::results {
namespace {

using Decision = TurnResult::Decision;

const double five_percent = std::log(1.05);
const double fifteen_percent = std::log(1.15);

/// A simulated machine. By default it has the scatter that docs/performance.md records: about 25%
/// in a launch's time, and 6% to 13% in its steadier ratio.
class SharedMachine {
 public:
  explicit SharedMachine(std::uint64_t seed) : noise_(seed) {}

  /// Returns the logarithms of a launch's time and of its two ratios.
  TurnRound launch(double scatter, double slowdown) {
    const double spike = noise_.one_in(20) ? 4 * scatter * noise_.uniform() : 0;
    const double own = slowdown + spike + 0.6 * scatter * noise_.normal();
    return {own + 0.22 * noise_.normal(), own + 0.65 * scatter * noise_.normal(),
            own + 1.5 * scatter * noise_.normal()};
  }

  /// Returns whether a case is retested, after two nights of 8 launches. Whole nights differ by 20%
  /// in the time, and by half of a launch's scatter in the ratios.
  bool is_suspect(double scatter, double slowdown, double slow_baseline) {
    std::array<LogSamples, 3> samples;
    for (const auto side : {&LogSamples::base, &LogSamples::next}) {
      const bool is_base = side == &LogSamples::base;
      const double pace = 0.2 * noise_.normal() + (is_base ? slow_baseline : 0);
      const double shift = 0.5 * scatter * noise_.normal() + (is_base ? 0 : slowdown);
      for (int i = 0; i < 8; ++i) {
        TurnRound values = launch(scatter, shift);
        values[0] += pace;
        for (std::size_t m = 0; m < 3; ++m) (samples.at(m).*side).push_back(values.at(m));
      }
    }
    return std::ranges::any_of(samples, [](LogSamples& one) {
      one.assumed_noise = 0.09;
      return could_be_slower(one, five_percent);
    });
  }

  /// Returns rounds in which the program that goes second has a disadvantage of 3%.
  std::vector<TurnRound> rounds(double scatter, double slowdown, std::size_t count) {
    std::vector<TurnRound> all(count);
    for (std::size_t i = 0; i < count; ++i) {
      const TurnRound old = launch(scatter, 0);
      const TurnRound now = launch(scatter, slowdown + (i % 2 == 0 ? 0.03 : -0.03));
      std::ranges::transform(now, old, all[i].begin(), std::minus());
    }
    return all;
  }

 private:
  test::Noise noise_;
};

struct NightCounts {
  int alarms = 0, caught = 0, suspects = 0, undecided = 0;
  std::size_t rounds = 0;
};

/// Simulates nights of `cases` cases. In each night another case has the `slowdown`.
NightCounts simulate_nights(int nights, int cases, double slowdown, double slow_baseline = 0) {
  SharedMachine machine(cases);
  NightCounts counts;
  for (int night = 0; night < nights; ++night) {
    const auto scatter_of = [&](int i) { return 0.06 + 0.01 * ((i + night / cases) % 8); };
    const auto slowdown_of = [&](int i) { return i == night % cases ? slowdown : 0; };
    std::vector<int> suspects;
    for (int i = 0; i < cases; ++i) {
      if (machine.is_suspect(scatter_of(i), slowdown_of(i), slow_baseline)) suspects.push_back(i);
    }
    bool alarm = false;
    for (const int i : suspects) {
      const TurnResult result =
          judge_turns(machine.rounds(scatter_of(i), slowdown_of(i), max_turn_rounds), five_percent,
                      suspects.size());
      const bool slower = result.decision == Decision::slower;
      counts.caught += slower && slowdown_of(i) > 0 ? 1 : 0;
      counts.undecided += result.decision == Decision::open ? 1 : 0;
      counts.rounds += result.rounds;
      alarm = alarm || (slower && slowdown_of(i) == 0);
    }
    counts.alarms += alarm ? 1 : 0;
    counts.suspects += static_cast<int>(suspects.size());
  }
  return counts;
}

TEST(Retest, RepeatedLooksAndManyCasesDoNotInflateFalseAlarms) {
  for (const int cases : {1, 13}) {
    const NightCounts counts = simulate_nights(400, cases, 0);
    EXPECT_LE(counts.alarms, 400 / 40) << cases;
    EXPECT_LE(counts.undecided, counts.suspects / 300) << cases;
    EXPECT_LT(counts.rounds, 25U * counts.suspects) << cases;
  }
}

TEST(Retest, CatchesFifteenPercentEvenIfTheBaselinesNightWasSlow) {
  EXPECT_GE(simulate_nights(200, 8, fifteen_percent).caught, 186);
  EXPECT_GE(simulate_nights(200, 8, fifteen_percent, std::log(1.5)).caught, 184);
}

TEST(Retest, AQuietMachineHasNoSuspects) {
  const std::vector<double> steady{0.01, -0.01, 0, 0.005, -0.005, 0.01, 0, -0.01};
  LogSamples samples{.base = steady, .next = steady, .assumed_noise = 0.09};
  EXPECT_FALSE(could_be_slower(samples, five_percent));
  for (double& value : samples.next) value += five_percent;
  EXPECT_TRUE(could_be_slower(samples, five_percent));
}

/// Returns steady rounds with these changes of the case, its limit loop and its baseline.
std::vector<TurnRound> steady_rounds(double own, double limit, double baseline) {
  test::Noise noise(1);
  std::vector<TurnRound> rounds(40);
  for (TurnRound& round : rounds) {
    round = {own + 0.03 * noise.normal(), own - limit + 0.005 * noise.normal(),
             own - baseline + 0.005 * noise.normal()};
  }
  return rounds;
}

TEST(Retest, ARatioNeitherHidesASlowdownNorInventsOne) {
  const auto decision = [](double own, double limit, double baseline) {
    return judge_turns(steady_rounds(own, limit, baseline), five_percent, 1).decision;
  };
  EXPECT_EQ(decision(0.15, 0.15, 0.15), Decision::slower);
  EXPECT_EQ(decision(0.15, 0, 0.15), Decision::slower);
  EXPECT_EQ(decision(0, -0.15, 0), Decision::not_slower);
  EXPECT_EQ(decision(0, -0.15, -0.15), Decision::not_slower);
  EXPECT_EQ(decision(0.02, 0, 0), Decision::not_slower);
}

TEST(Retest, DecidesOnlyOnBalancedRoundsAndKeepsItsDecision) {
  std::vector<TurnRound> rounds(3, {1, no_value, no_value});
  EXPECT_EQ(judge_turns({}, five_percent, 1).rounds, 0U);
  EXPECT_EQ(judge_turns(rounds, five_percent, 1).rounds, 2U);
  EXPECT_EQ(judge_turns(rounds, five_percent, 1).decision, Decision::open);
  rounds.push_back(rounds[0]);
  rounds.resize(50, {0, no_value, no_value});
  EXPECT_EQ(judge_turns(rounds, five_percent, 1).decision, Decision::slower);
  EXPECT_EQ(judge_turns(rounds, five_percent, 1).rounds, 4U);
}

}  // namespace
}  // namespace fusedstep::results
