#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <fmt/core.h>

#include <fusedstep/results/gate/estimate.hpp>
#include <fusedstep/results/gate/judge_speed.hpp>
#include <fusedstep/results/words.hpp>

namespace fusedstep::results {
namespace {

/// The newest reading that has measured anything, or null.
const Reading* last_measured(const Readings& readings) {
  const Reading* last = nullptr;
  for (const Reading* reading : readings) last = reading->metric.empty() ? last : reading;
  return last;
}

class Gauge {
 public:
  Gauge(const Pairing& pair, const GateOptions& options)
      : pair_(pair), options_(options), like_(*last_measured(pair.next)) {}

  const Reading& like() const { return like_; }
  double worse() const { return like_.lower_is_better ? 1 : -1; }

  /// Nothing if a side lacks that scale.
  std::optional<Evidence> evidence(Scale scale) const {
    Evidence found{logs(pair_.base, scale), logs(pair_.next, scale)};
    if (found.base.empty() || found.next.empty()) return std::nullopt;
    found.base_runs = runs_of(pair_.base, scale);
    // Slow samples raise a new launch's error, and must not widen the interval by that.
    std::vector<double> errors;
    for (const Level& level : levels(pair_.base, scale)) errors.push_back(level.error);
    found.assumed_noise = std::max(options_.noise, median(errors));
    if (scale == Scale::none) {
      found.base_over_limit = logs(pair_.base, Scale::limit);
      found.next_over_limit = logs(pair_.next, Scale::limit);
    }
    return found;
  }

  /// Whether two launches of a side agree to the last bit in times that vary within a launch.
  bool repeats_itself() const {
    return std::ranges::any_of(std::array{&pair_.base, &pair_.next}, [](const Readings* side) {
      std::set<std::pair<double, double>> seen;
      return std::ranges::any_of(*side, [&](const Reading* reading) {
        const Level& time = reading->on(Scale::none);
        return time.error > 0 && !seen.emplace(time.value, time.error).second;
      });
    });
  }

  /// The scale that suits the wish and that both sides have, or else the plain one. Of two, it is
  /// the steadier in the base. The new launches have no say, so the choice is no second test, and a
  /// slow launch cannot change it.
  Scale choose_scale(double chance) const {
    std::vector<Scale> scales;
    for (const Scale scale : {Scale::limit, Scale::baseline}) {
      if ((options_.scale == scale || options_.scale == Scale::steadier) && evidence(scale))
        scales.push_back(scale);
    }
    if (scales.size() < 2) return scales.empty() ? Scale::none : scales[0];
    const auto base_against_itself = [&](Scale scale) {
      Evidence alone = evidence(scale).value();
      alone.next = alone.base;
      return estimate_change(alone, chance);
    };
    const Estimate limit = base_against_itself(Scale::limit);
    const bool keeps_limit =
        limit.noise_is_assumed ||
        limit.margin_above <= base_against_itself(Scale::baseline).margin_above;
    return keeps_limit ? Scale::limit : Scale::baseline;
  }

 private:
  std::vector<Level> levels(const Readings& readings, Scale scale) const {
    std::vector<Level> found;
    for (const Reading* reading : readings) {
      const Level& level = reading->on(scale);
      if (reading->metric == like_.metric && !std::isnan(level.value)) found.push_back(level);
    }
    return found;
  }

  std::vector<double> logs(const Readings& readings, Scale scale) const {
    std::vector<double> values;
    for (const Level& level : levels(readings, scale))
      values.push_back(worse() * std::log(level.value));
    return values;
  }

  std::vector<std::vector<double>> runs_of(const Readings& readings, Scale scale) const {
    std::map<std::string_view, Readings> named;
    for (const Reading* reading : readings) {
      if (!reading->run_id.empty()) named[reading->run_id].push_back(reading);
    }
    std::vector<std::vector<double>> runs;
    runs.reserve(named.size());
    for (const auto& [id, its] : named) runs.push_back(logs(its, scale));
    return runs;
  }

  const Pairing& pair_;
  const GateOptions& options_;
  const Reading& like_;
};

Verdict verdict_on(const Evidence& evidence, const Estimate& estimate, double threshold) {
  const double size = std::abs(estimate.change());
  // A change of just the threshold counts, however the logarithms round.
  if (size > 0 && size >= threshold * (1 - 1e-9)) {
    if (estimate.low() > 0) return Verdict::slower;
    if (estimate.high() < 0) return Verdict::faster;
  }
  // Without room up to twice the threshold, no number of launches would settle a change near it.
  const bool is_small =
      size < threshold && std::max(-estimate.low(), estimate.high()) <= 2 * threshold;
  return is_small || evidence.base == evidence.next ? Verdict::same : Verdict::inconclusive;
}

}  // namespace

bool has_speeds(const Pairing& pair) {
  const Reading* like = last_measured(pair.next);
  return like != nullptr && std::ranges::count(pair.base, like->metric, &Reading::metric) > 0;
}

Judged judge_speed(const Pairing& pair, const GateOptions& options, double chance) {
  const Gauge gauge(pair, options);
  const Scale scale = gauge.choose_scale(chance);
  const Evidence evidence = gauge.evidence(scale).value();
  const Estimate estimate = estimate_change(evidence, chance);
  const double threshold = std::log1p(options.threshold);
  const double change = gauge.worse() * estimate.change();
  const std::array ends{gauge.worse() * estimate.low(), gauge.worse() * estimate.high()};

  Judged judged{pair.name, verdict_on(evidence, estimate, threshold)};
  Shift& shift = judged.shift.emplace(
      Shift{gauge.like().metric, scale == Scale::none ? gauge.like().unit : "1", scale,
            std::exp(gauge.worse() * estimate.base), std::exp(gauge.worse() * estimate.next),
            std::exp(std::ranges::min(ends)), std::exp(std::ranges::max(ends)),
            evidence.base.size(), evidence.next.size(), estimate.noise, estimate.noise_is_assumed});
  shift.least_visible = std::exp(estimate.least_margin);
  if (scale == Scale::none && options.scale != Scale::none)
    judged.notes.emplace_back("by time, for want of a ratio");
  if (gauge.repeats_itself())
    judged.notes.emplace_back("some launches are copies, so the interval is too narrow");
  if (judged.verdict == Verdict::inconclusive) {
    const double wanted = std::max(std::abs(change), 2 * threshold - std::abs(change));
    if (wanted > estimate.least_margin) {
      const double room = std::sqrt(std::pow(wanted, 2) - std::pow(estimate.least_margin, 2));
      shift.launches_needed = std::max(launches_for(room, estimate.noise, chance),
                                       std::min(shift.base_launches, shift.next_launches) + 1);
    } else {
      judged.notes.emplace_back("the base's runs differ too much for more launches to settle it");
    }
  }
  if (judged.verdict == Verdict::slower && estimate.drift > threshold)
    judged.notes.push_back(
        fmt::format("its limit loop took {} too", format_change(std::exp(estimate.drift))));
  return judged;
}

}  // namespace fusedstep::results
