#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <fmt/core.h>

#include <fusedstep/results/gate/compare_metric.hpp>
#include <fusedstep/results/gate/estimate.hpp>
#include <fusedstep/results/text_format.hpp>

namespace fusedstep::results {
namespace {

/// Returns the newest launch of the case that has a measurement, or null.
const CaseSummary* last_measured(const CaseSummaries& cases) {
  const CaseSummary* last = nullptr;
  for (const CaseSummary* summary : cases) last = summary->metric.empty() ? last : summary;
  return last;
}

/// Turns the launches of one case into the input of `estimate_change`.
class SampleBuilder {
 public:
  SampleBuilder(const CasePair& pair, const GateOptions& options)
      : pair_(pair), options_(options), newest_(*last_measured(pair.next)) {}

  /// The newest measured launch, whose metric is the one that is compared.
  const CaseSummary& newest() const { return newest_; }
  /// The factor that makes a regression a positive change of the logarithm.
  double sign() const { return newest_.lower_is_better ? 1 : -1; }

  /// Returns nothing if one of the sides has no such measurement.
  std::optional<LogSamples> samples(RelativeTo relative_to) const {
    LogSamples found{logs(pair_.base, relative_to), logs(pair_.next, relative_to)};
    if (found.base.empty() || found.next.empty()) return std::nullopt;
    found.base_runs = runs_of(pair_.base, relative_to);
    // Only the base's errors count, since slow samples in a new launch must not widen the interval.
    std::vector<double> errors;
    for (const Measurement& measurement : measurements(pair_.base, relative_to))
      errors.push_back(measurement.log_error);
    found.assumed_noise = std::max(options_.noise, median(errors));
    if (relative_to == RelativeTo::none) {
      found.base_over_limit = logs(pair_.base, RelativeTo::limit);
      found.next_over_limit = logs(pair_.next, RelativeTo::limit);
    }
    return found;
  }

  /// Whether a side has two launches with exactly the same time and scatter, which must be copies
  /// of one report.
  bool has_copied_launches() const {
    return std::ranges::any_of(std::array{&pair_.base, &pair_.next}, [](const CaseSummaries* side) {
      std::set<std::pair<double, double>> seen;
      return std::ranges::any_of(*side, [&](const CaseSummary* summary) {
        const Measurement& time = summary->measured(RelativeTo::none);
        return time.log_error > 0 && !seen.emplace(time.value, time.log_error).second;
      });
    });
  }

  /// Returns the requested ratio if both sides have it, and otherwise `RelativeTo::none`. For
  /// `RelativeTo::automatic` it picks the ratio that varies less in the base. The new launches are
  /// not used for that, so the choice does not add a second test, and a slow launch cannot change
  /// it.
  RelativeTo choose_relative_to(double alpha) const {
    std::vector<RelativeTo> candidates;
    for (const RelativeTo relative_to : {RelativeTo::limit, RelativeTo::baseline}) {
      if ((options_.relative_to == relative_to || options_.relative_to == RelativeTo::automatic) &&
          samples(relative_to))
        candidates.push_back(relative_to);
    }
    if (candidates.size() < 2) return candidates.empty() ? RelativeTo::none : candidates[0];
    const auto base_against_itself = [&](RelativeTo relative_to) {
      LogSamples alone = samples(relative_to).value();
      alone.next = alone.base;
      return estimate_change(alone, alpha);
    };
    const ChangeEstimate limit = base_against_itself(RelativeTo::limit);
    const bool keeps_limit =
        limit.noise_is_assumed ||
        limit.margin_above <= base_against_itself(RelativeTo::baseline).margin_above;
    return keeps_limit ? RelativeTo::limit : RelativeTo::baseline;
  }

 private:
  std::vector<Measurement> measurements(const CaseSummaries& cases, RelativeTo relative_to) const {
    std::vector<Measurement> found;
    for (const CaseSummary* summary : cases) {
      const Measurement& measurement = summary->measured(relative_to);
      if (summary->metric == newest_.metric && summary->is_comparable(newest_, relative_to) &&
          !std::isnan(measurement.value))
        found.push_back(measurement);
    }
    return found;
  }

  std::vector<double> logs(const CaseSummaries& cases, RelativeTo relative_to) const {
    std::vector<double> values;
    for (const Measurement& measurement : measurements(cases, relative_to))
      values.push_back(sign() * std::log(measurement.value));
    return values;
  }

  std::vector<std::vector<double>> runs_of(const CaseSummaries& cases,
                                           RelativeTo relative_to) const {
    std::map<std::string_view, CaseSummaries> named;
    for (const CaseSummary* summary : cases) {
      if (!summary->run_id.empty()) named[summary->run_id].push_back(summary);
    }
    std::vector<std::vector<double>> runs;
    runs.reserve(named.size());
    for (const auto& [id, its] : named) runs.push_back(logs(its, relative_to));
    return runs;
  }

  const CasePair& pair_;
  const GateOptions& options_;
  const CaseSummary& newest_;
};

GateOutcome classify_change(const LogSamples& samples, const ChangeEstimate& estimate,
                            double threshold) {
  const double size = std::abs(estimate.change());
  // A change of exactly the threshold counts, however the logarithms round.
  if (size > 0 && size >= threshold * (1 - 1e-9)) {
    if (estimate.low() > 0) return GateOutcome::slower;
    if (estimate.high() < 0) return GateOutcome::faster;
  }
  // The interval may reach twice the threshold. Otherwise a true change just below the threshold
  // would stay inconclusive with any number of launches.
  const bool is_small =
      size < threshold && std::max(-estimate.low(), estimate.high()) <= 2 * threshold;
  return is_small || samples.base == samples.next ? GateOutcome::same : GateOutcome::inconclusive;
}

}  // namespace

bool has_common_metric(const CasePair& pair) {
  const CaseSummary* newest = last_measured(pair.next);
  return pair.compares_times && newest != nullptr &&
         std::ranges::count(pair.base, newest->metric, &CaseSummary::metric) > 0;
}

CaseComparison compare_metric(const CasePair& pair, const GateOptions& options, double alpha) {
  const SampleBuilder builder(pair, options);
  const RelativeTo relative_to = builder.choose_relative_to(alpha);
  const LogSamples samples = builder.samples(relative_to).value();
  const ChangeEstimate estimate = estimate_change(samples, alpha);
  const double threshold = std::log1p(options.threshold);
  const double size = std::abs(estimate.change());
  const std::array ends{builder.sign() * estimate.low(), builder.sign() * estimate.high()};

  CaseComparison compared{pair.name, classify_change(samples, estimate, threshold)};
  MetricChange& change = compared.change.emplace(
      MetricChange{.metric = builder.newest().metric,
                   .unit = relative_to == RelativeTo::none ? builder.newest().unit : "1",
                   .relative_to = relative_to,
                   .base = std::exp(builder.sign() * estimate.base),
                   .next = std::exp(builder.sign() * estimate.next),
                   .low = std::exp(std::ranges::min(ends)),
                   .high = std::exp(std::ranges::max(ends)),
                   .base_launches = samples.base.size(),
                   .next_launches = samples.next.size(),
                   .noise = estimate.noise,
                   .noise_is_assumed = estimate.noise_is_assumed,
                   .min_detectable_ratio = std::exp(estimate.min_margin)});
  if (relative_to == RelativeTo::none && options.relative_to != RelativeTo::none)
    compared.notes.emplace_back("by time, for want of a ratio");
  if (builder.has_copied_launches())
    compared.notes.emplace_back("some launches are copies, so the interval is too narrow");
  if (compared.outcome == GateOutcome::inconclusive) {
    // This margin would decide the case, by leaving out either 0 or twice the threshold.
    const double wanted = std::max(size, 2 * threshold - size);
    if (wanted > estimate.min_margin) {
      const double launch_margin =
          std::sqrt(std::pow(wanted, 2) - std::pow(estimate.min_margin, 2));
      change.launches_needed = std::max(launches_needed_for(launch_margin, estimate.noise, alpha),
                                        std::min(change.base_launches, change.next_launches) + 1);
    } else {
      compared.notes.emplace_back("the base's runs differ too much for more launches to settle it");
    }
  }
  if (compared.outcome == GateOutcome::slower && estimate.drift > threshold)
    compared.notes.push_back(
        fmt::format("its limit loop took {} too", format_change(std::exp(estimate.drift))));
  return compared;
}

}  // namespace fusedstep::results
