#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include <fusedstep/results/gate/sequential.hpp>

// Two launches that follow each other meet nearly the same machine, so the test is a paired one, on
// d = log(new / old) of each round. The order alternates, and the test looks only after an even
// number of rounds, so that an advantage of going first, or a steady drift, cancels.
//
// Each look is a one-sample trimmed t-test. It drops the highest and the lowest sixth, which leaves
// h values with the mean m. With SS the sum of squared deviations after winsorizing,
//
//     error = sqrt(SS / (h * (h - 1)))
//     slower:      m >= threshold  and  m - t(h - 1, alarm_rate / tests) * error > 0
//     not slower:  m <  threshold  and  m + t(h - 1, miss_rate) * error <= 2 * threshold
//
// where t is the one-sided critical value, and tests = effective_looks * suspects * measures. For
// example, 3 suspects with 3 measures each give 270 tests. After 16 rounds h is 12, t is 5.1, and a
// change of 15% is an alarm if the error is below 2.7%.
//
// The ratios are usually far steadier than the time, so any of the three measures may decide. But a
// ratio also moves if the new program changes the limit loop or the baseline, and stays if the code
// slows both. So a ratio whose denominator has changed is set aside, and no measure decides while
// another contradicts it.

namespace fusedstep::results {
namespace {

/// The nominal probability that a night with unchanged code raises an alarm.
constexpr double alarm_rate = 0.05;
/// Every look has the same level, as with Pocock's boundary. This divisor of the level pays for the
/// repeated looks, and for the optimism of a trimmed t-test far out in its tail. In the simulations
/// of ctest/results/sequential_test.cpp, it leaves false alarms in under 2% of the nights.
constexpr double effective_looks = 30;
/// The probability that one look clears a case which is slower by twice the threshold.
constexpr double miss_rate = 0.01;

/// The trimmed mean of the rounds' values, with its standard error.
struct PairedMean {
  double mean, error, degrees_of_freedom;

  /// Returns the margin of a bound that is wrong with the probability `rate`.
  double margin(double rate) const { return critical_value(degrees_of_freedom, 2 * rate) * error; }
  bool suggests_slowdown(double threshold) const {
    return mean >= threshold && mean > margin(0.025);
  }
};

/// Returns nothing if a round lacks the value.
template <class ValueOf>
std::optional<PairedMean> paired_mean(std::span<const TurnRound> rounds, const ValueOf& value_of) {
  std::vector<double> values;
  values.reserve(rounds.size());
  for (const TurnRound& round : rounds) values.push_back(value_of(round));
  if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); }))
    return std::nullopt;
  const TrimmedMean trimmed = trimmed_mean(values, values.size() < 8 ? 0 : values.size() / 6);
  return PairedMean{.mean = trimmed.mean,
                    .error = std::sqrt(trimmed.squares / (trimmed.count * (trimmed.count - 1))),
                    .degrees_of_freedom = trimmed.count - 1};
}

struct MeasureChange : PairedMean {
  RelativeTo measure;
};

/// Returns the change in each measure that can speak for the case, the steadiest first.
std::vector<MeasureChange> usable_measures(std::span<const TurnRound> rounds, double threshold) {
  std::vector<MeasureChange> usable;
  for (std::size_t i = 0; i < TurnRound().size(); ++i) {
    const auto change = paired_mean(rounds, [&](const TurnRound& round) { return round.at(i); });
    const auto denominator =
        paired_mean(rounds, [&](const TurnRound& round) { return round[0] - round.at(i); });
    const bool denominator_changed =
        denominator &&
        std::abs(denominator->mean) > std::max(threshold / 2, denominator->margin(0.01));
    if (change && !denominator_changed) usable.push_back({*change, static_cast<RelativeTo>(i)});
  }
  std::ranges::sort(usable, {}, &MeasureChange::error);
  return usable;
}

TurnResult look_at(std::span<const TurnRound> rounds, double threshold, std::size_t suspects) {
  using Decision = TurnResult::Decision;
  const std::vector<MeasureChange> usable = usable_measures(rounds, threshold);
  if (usable.empty()) return {};
  const auto measures = std::ranges::count_if(rounds[0], [](double d) { return !std::isnan(d); });
  const double level = alarm_rate / (effective_looks * static_cast<double>(suspects) *
                                     static_cast<double>(measures));
  const bool all_are_up =
      std::ranges::all_of(usable, [&](const auto& one) { return one.mean >= threshold / 2; });
  const bool any_suggests = std::ranges::any_of(
      usable, [&](const auto& one) { return one.suggests_slowdown(threshold); });
  const auto result_of = [&](const MeasureChange& one, Decision decision) {
    return TurnResult{.decision = decision,
                      .rounds = rounds.size(),
                      .measure = one.measure,
                      .change = one.mean,
                      .low = one.mean - one.margin(level),
                      .high = one.mean + one.margin(miss_rate),
                      .leans_slower = any_suggests && all_are_up};
  };
  if (rounds.size() < min_turn_rounds) return result_of(usable[0], Decision::open);
  for (const MeasureChange& one : usable) {
    const TurnResult slower = result_of(one, Decision::slower);
    if (one.mean >= threshold && slower.low > 0 && (all_are_up || one.measure == RelativeTo::none))
      return slower;
    if (one.mean < threshold && slower.high <= 2 * threshold && !any_suggests)
      return result_of(one, Decision::not_slower);
  }
  return result_of(usable[0], Decision::open);
}

}  // namespace

bool could_be_slower(const LogSamples& samples, double threshold) {
  // This interval reaches about 1.5 standard errors above the change. Where launches scatter, whole
  // nights do too, so a noisy case is retested even if it looks a little faster.
  constexpr double alpha = 0.15;
  return estimate_change(samples, alpha).high() > threshold;
}

TurnResult judge_turns(std::span<const TurnRound> rounds, double threshold, std::size_t suspects) {
  TurnResult result;
  for (std::size_t count = 2; count <= std::min(rounds.size(), max_turn_rounds); count += 2) {
    result = look_at(rounds.first(count), threshold, suspects);
    if (result.decision != TurnResult::Decision::open) break;
  }
  return result;
}

}  // namespace fusedstep::results
