#include <algorithm>
#include <cmath>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/suite/tune/settings_search.hpp>
#include <fusedstep/suite/tune/trial.hpp>

namespace fusedstep::tune {
namespace {

using detail::refuse;

constexpr double chance_of_false_gain = 1e-3;
constexpr int least_pairs = 10, most_pairs = 1000;

/// Returns the ratio of the times in each pair, in rising order.
std::vector<double> speedups(const std::vector<double>& before, const std::vector<double>& after) {
  std::vector<double> ratios(before.size());
  std::ranges::transform(before, after, ratios.begin(), std::divides());
  std::ranges::sort(ratios);
  return ratios;
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

/// Returns how many pairs the winner may lose and still pass the sign test, which holds for noise
/// of any distribution. It is the largest k with P(at most k heads in `pairs` tosses) <= 0.001.
std::size_t allowed_losses(int pairs) {
  double term = std::ldexp(1.0, -pairs);
  double sum = term;
  for (int losses = 0;; ++losses) {
    term *= static_cast<double>(pairs - losses) / (losses + 1);
    sum += term;
    if (sum > chance_of_false_gain) return losses;
  }
}

/// Samples each trial once in each round. Each round starts one trial later, so that no setting
/// always has the same position.
void sample_interleaved(std::vector<SettingTrial>& trials, int rounds, const SettingSample& sample,
                        Transport& transport) {
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t turn = 0; turn < trials.size(); ++turn) {
      SettingTrial& trial = trials[(round + turn) % trials.size()];
      const std::vector<double> by_rank =
          run_trial(transport, [&] { return sample(trial.setting); });
      for (const double seconds : by_rank) {
        if (!std::isfinite(seconds) || seconds <= 0)
          refuse("a trial took ", seconds, " seconds; a time must be finite and above 0");
      }
      trial.seconds.push_back(std::ranges::max(by_rank));
    }
  }
}

Setting validated_defaults(const std::vector<Knob>& knobs, const SettingsOptions& options,
                           Transport& transport) {
  std::string text = detail::concat(options.rounds, " rounds, ", options.pairs, " pairs, gain ",
                                    options.least_gain);
  for (const Knob& knob : knobs) {
    text.append("; ").append(knob.name);
    for (const std::string& value : knob.values) text.append(" ").append(value);
  }
  detail::require_same_text(transport, "the search for settings", text);
  if (options.rounds < 1) refuse("rounds is ", options.rounds, "; it must be at least 1");
  if (options.pairs < least_pairs || options.pairs > most_pairs)
    refuse("pairs is ", options.pairs, "; it must be from ", least_pairs, " to ", most_pairs);
  if (!std::isfinite(options.least_gain) || options.least_gain < 0)
    refuse("least_gain is ", options.least_gain, "; it must be 0 or more");
  Setting defaults;
  for (const Knob& knob : knobs) {
    if (knob.values.empty()) refuse("the knob '", knob.name, "' has no values");
    if (!defaults.emplace(knob.name, knob.values[0]).second)
      refuse("the knob '", knob.name, "' is given twice");
  }
  return defaults;
}

}  // namespace

SettingsSearch find_settings(const std::vector<Knob>& knobs, const SettingSample& sample,
                             const SettingsOptions& options,
                             const std::shared_ptr<Transport>& transport) {
  const Setting defaults = validated_defaults(knobs, options, *transport);
  SettingsSearch search{.best = defaults};
  Setting winner = defaults;
  for (const Knob& knob : knobs) {
    if (knob.values.size() < 2) continue;
    std::vector<SettingTrial> trials(knob.values.size(), {.knob = knob.name, .setting = winner});
    for (std::size_t i = 0; i < trials.size(); ++i) trials[i].setting[knob.name] = knob.values[i];
    sample_interleaved(trials, options.rounds, sample, *transport);
    double to_beat = median_of(trials[0].seconds) / (1 + options.least_gain);
    for (const SettingTrial& trial : trials) {
      if (median_of(trial.seconds) < to_beat) winner = trial.setting;
      to_beat = std::min(to_beat, median_of(trial.seconds));
      search.trials.push_back(trial);
    }
  }
  if (winner == defaults) return search;

  std::vector<SettingTrial> pair{{.knob = "", .setting = defaults},
                                 {.knob = "", .setting = winner}};
  sample_interleaved(pair, options.pairs, sample, *transport);
  const std::vector<double> ratios = speedups(pair[0].seconds, pair[1].seconds);
  Confirmation& found = search.confirmation.emplace(
      Confirmation{.winner = winner,
                   .default_seconds = pair[0].seconds,
                   .winner_seconds = pair[1].seconds,
                   .speedup = median_of(ratios),
                   .least_speedup = ratios[allowed_losses(options.pairs)]});
  found.holds = found.least_speedup > 1 && found.speedup >= 1 + options.least_gain;
  if (found.holds) search.best = winner;
  return search;
}

}  // namespace fusedstep::tune
