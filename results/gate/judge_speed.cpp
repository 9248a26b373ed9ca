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
    std::vector<double> errors;
    Evidence found{logs(pair_.base, scale, errors), logs(pair_.next, scale, errors)};
    if (found.base.empty() || found.next.empty()) return std::nullopt;
    found.base_runs = runs_of(pair_.base, scale);
    found.assumed_noise = std::max(options_.noise, median(errors));
    if (scale == Scale::none) {
      const double change = median(found.next) - median(found.base);
      found.drift = std::max(0.0, std::copysign(1.0, change) * limit_drift());
    }
    return found;
  }

  /// The change in the time of the limit loop, which is the same code on both sides.
  double limit_drift() const {
    const auto typical = [](const Readings& readings) {
      std::vector<double> times;
      for (const Reading* reading : readings) {
        const double time = reading->on(Scale::none).value / reading->on(Scale::limit).value;
        if (std::isfinite(time)) times.push_back(time);
      }
      return median(times);
    };
    const double drift = std::log(typical(pair_.next) / typical(pair_.base));
    return std::isfinite(drift) ? drift : 0;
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

  /// The scales that suit the wish and that both sides have, or else the plain one.
  std::vector<Scale> candidates() const {
    std::vector<Scale> scales;
    for (const Scale scale : {Scale::limit, Scale::baseline}) {
      if ((options_.scale == scale || options_.scale == Scale::steadier) && evidence(scale))
        scales.push_back(scale);
    }
    return scales.empty() ? std::vector{Scale::none} : scales;
  }

 private:
  std::vector<double> logs(const Readings& readings, Scale scale,
                           std::vector<double>& errors) const {
    std::vector<double> values;
    for (const Reading* reading : readings) {
      const Level& level = reading->on(scale);
      if (reading->metric != like_.metric || std::isnan(level.value)) continue;
      values.push_back(worse() * std::log(level.value));
      errors.push_back(level.error);
    }
    return values;
  }

  std::vector<std::vector<double>> runs_of(const Readings& readings, Scale scale) const {
    std::map<std::string_view, Readings> named;
    for (const Reading* reading : readings) {
      if (!reading->run_id.empty()) named[reading->run_id].push_back(reading);
    }
    std::vector<std::vector<double>> runs;
    std::vector<double> errors;
    runs.reserve(named.size());
    for (const auto& [id, its] : named) runs.push_back(logs(its, scale, errors));
    return runs;
  }

  const Pairing& pair_;
  const GateOptions& options_;
  const Reading& like_;
};

Verdict verdict_on(const Evidence& evidence, const Estimate& estimate, double threshold) {
  const double size = std::abs(estimate.change());
  // A change of just the threshold counts, however the logarithms round.
  if (size > estimate.margin && size > 0 && size >= threshold * (1 - 1e-9))
    return estimate.change() > 0 ? Verdict::slower : Verdict::faster;
  // Without room up to twice the threshold, no number of launches would settle a change near it.
  const bool is_small = size < threshold && size + estimate.margin <= 2 * threshold;
  return is_small || evidence.base == evidence.next ? Verdict::same : Verdict::inconclusive;
}

}  // namespace

bool has_speeds(const Pairing& pair) {
  const Reading* like = last_measured(pair.next);
  return like != nullptr && std::ranges::count(pair.base, like->metric, &Reading::metric) > 0;
}

Judged judge_speed(const Pairing& pair, const GateOptions& options, double chance) {
  const Gauge gauge(pair, options);
  std::vector<Scale> scales = gauge.candidates();
  if (estimate_change(gauge.evidence(scales[0]).value(), chance).noise_is_assumed) scales.resize(1);
  // The choice looks at the scatter and not at the change, so it is no second test.
  const Scale scale = std::ranges::min(scales, {}, [&](Scale candidate) {
    return estimate_change(gauge.evidence(candidate).value(), chance).margin;
  });
  const Evidence evidence = gauge.evidence(scale).value();
  const Estimate estimate = estimate_change(evidence, chance);
  const double threshold = std::log1p(options.threshold);
  const double change = gauge.worse() * estimate.change();

  Judged judged{pair.name, verdict_on(evidence, estimate, threshold)};
  Shift& shift = judged.shift.emplace(
      Shift{gauge.like().metric, scale == Scale::none ? gauge.like().unit : "1", scale,
            std::exp(gauge.worse() * estimate.base), std::exp(gauge.worse() * estimate.next),
            std::exp(change - estimate.margin), std::exp(change + estimate.margin),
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
  if (judged.verdict == Verdict::slower && evidence.drift > threshold)
    judged.notes.push_back(
        fmt::format("its limit loop took {} too", format_change(std::exp(evidence.drift))));
  return judged;
}

}  // namespace fusedstep::results
