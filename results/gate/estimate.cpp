#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include <boost/math/distributions/students_t.hpp>
#include <boost/math/tools/minima.hpp>

#include <fusedstep/results/gate/estimate.hpp>

namespace fusedstep::results {
namespace {

constexpr double least_degrees = 3;

/// The machine's changes of pace widen a margin, but never so far as to excuse a doubling.
double at_most_a_doubling(double margin, double widened) {
  return std::max(margin, std::min(widened, std::log(1.95)));
}

/// The sum of the squared distances from the mean.
double squares_of(const std::vector<double>& values) {
  const double centre =
      std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  return squares;
}

/// A side without its highest and lowest eighth, as in Yuen and Dixon's trimmed t.
struct Trimmed {
  explicit Trimmed(std::vector<double> values) : winsorized(std::move(values)) {
    std::ranges::sort(winsorized);
    const auto cut = std::ssize(winsorized) / 8;
    const auto first = winsorized.begin() + cut;
    const auto last = winsorized.end() - cut;
    count = static_cast<double>(last - first);
    mean = std::accumulate(first, last, 0.0) / count;
    std::fill(winsorized.begin(), first, *first);
    std::fill(last, winsorized.end(), *(last - 1));
    squares = squares_of(winsorized);
  }

  /// The same side with every value above `cap` lowered to it.
  Trimmed capped_at(double cap) const {
    std::vector<double> values = winsorized;
    for (double& value : values) value = std::min(value, cap);
    return Trimmed(std::move(values));
  }

  /// In order, with the values that were cut moved to the ends of the rest.
  std::vector<double> winsorized;
  double count = 0, mean = 0;
  double squares = 0;  ///< Of the winsorized values.
};

/// What the launches of the two sides say of the noise.
struct Scatter {
  explicit Scatter(const Evidence& evidence) : base(evidence.base), next(evidence.next) {}

  double degrees() const { return base.count + next.count - 2; }
  /// The standard error of the change, at a noise of 1.
  double dilution() const { return std::sqrt(1 / base.count + 1 / next.count); }
  double base_noise() const {
    return base.count > 1 ? std::sqrt(base.squares / (base.count - 1)) : 0;
  }
  double pooled_noise(const Trimmed& other) const {
    return degrees() > 0 ? std::sqrt((base.squares + other.squares) / degrees()) : 0;
  }

  /// The margin below the change, for an interval of `factor` times the pooled noise, which is
  /// taken to be at least `least_noise`.
  ///
  /// A very slow launch adds more to the noise than to the mean, so by the plain formula it would
  /// lower the interval's end, and could hide a slowdown. The end is therefore the highest that any
  /// set of launches no slower than these would give. At a given mean, capping the slowest launches
  /// leaves the least noise, so only caps need to be tried, and the margin has one minimum in them.
  double margin_below(double factor, double least_noise) const {
    const auto margin_at = [&](double cap) {
      const Trimmed capped = next.capped_at(cap);
      return next.mean - capped.mean + factor * std::max(least_noise, pooled_noise(capped));
    };
    const double fastest = next.winsorized.front();
    const double found =
        boost::math::tools::brent_find_minima(margin_at, fastest, next.winsorized.back(),
                                              std::numeric_limits<double>::digits)
            .second;
    return std::min(found, margin_at(fastest));
  }

  Trimmed base, next;
};

/// The degrees of freedom of the interval's lower end. A cap takes much of the new side's noise
/// away, so with all of that side's degrees, false alarms would be too frequent. In simulations of
/// 3 to 24 launches a side, a third of them gives the false alarms of the plain test.
double degrees_below(double base_count, double next_count) {
  return base_count - 1 + (std::min(base_count, next_count) - 1) / 3;
}

/// The variance that runs add to a change: how much more they differ than their launches explain.
double variance_from_runs(const std::vector<std::vector<double>>& runs) {
  std::vector<double> means;
  double explained = 0;
  for (const std::vector<double>& values : runs) {
    if (values.size() < 2) continue;
    const Trimmed run(values);
    means.push_back(run.mean);
    explained += run.squares / (run.count * (run.count - 1));
  }
  if (means.size() < 2) return 0;
  const auto count = static_cast<double>(means.size());
  return std::max(0.0, squares_of(means) / (count - 1) - explained / count) * (1 + 1 / count);
}

}  // namespace

double critical_value(double degrees, double chance) {
  namespace math = boost::math;
  // By default Boost works in long double, which no interval needs, and which is slow to compile.
  using InDouble = math::policies::policy<math::policies::promote_double<false>>;
  const auto upper = [&](const auto& distribution) {
    return math::quantile(math::complement(distribution, chance / 2));
  };
  if (degrees == 0) return upper(math::normal_distribution<double, InDouble>());
  return upper(math::students_t_distribution<double, InDouble>(degrees));
}

Estimate estimate_change(const Evidence& evidence, double chance) {
  const Scatter scatter(evidence);
  const double measured = scatter.pooled_noise(scatter.next);
  Estimate found{.base = scatter.base.mean, .next = scatter.next.mean, .noise = measured};

  // From few launches Student's interval is so wide that it would miss a gross slowdown. This one
  // takes the noise to be at most what is assumed, or half as much again as was measured.
  const double cautious = 1.5 * critical_value(0, chance) * scatter.dilution();
  const double least_noise = evidence.assumed_noise / 1.5;
  found.margin_below = scatter.margin_below(cautious, least_noise);
  found.margin_above = cautious * std::max(least_noise, measured);
  if (!evidence.base_over_limit.empty() && !evidence.next_over_limit.empty()) {
    found.drift = found.change() -
                  (Trimmed(evidence.next_over_limit).mean - Trimmed(evidence.base_over_limit).mean);
    // The new launches' noise is left out of this, since a slower launch would raise it.
    const double allowed = cautious * std::max(least_noise, scatter.base_noise());
    found.margin_below = at_most_a_doubling(found.margin_below, allowed + found.drift);
    found.margin_above = at_most_a_doubling(found.margin_above, found.margin_above - found.drift);
  }
  if (scatter.degrees() < least_degrees || scatter.base.count < 2) {
    found.noise = std::max(evidence.assumed_noise, measured);
    found.noise_is_assumed = true;
    return found;
  }

  const double critical = critical_value(scatter.degrees(), chance);
  const double from_runs = critical * std::sqrt(variance_from_runs(evidence.base_runs));
  const auto with_runs = [&](double from_launches) {
    return at_most_a_doubling(from_launches, std::hypot(from_launches, from_runs));
  };
  const double below =
      critical_value(degrees_below(scatter.base.count, scatter.next.count), chance) *
      scatter.dilution();
  found.margin_below = with_runs(std::min(found.margin_below, scatter.margin_below(below, 0)));
  found.margin_above =
      with_runs(std::min(found.margin_above, critical * scatter.dilution() * measured));
  found.least_margin = std::min(from_runs, found.margin_below);
  return found;
}

std::size_t launches_for(double wanted, double noise, double chance) {
  constexpr double most = 1e6;
  const auto needed_at = [&](double degrees) {
    return 2 * std::pow(critical_value(degrees, chance) * noise / wanted, 2);
  };
  double count = std::floor(std::max(std::min(most, needed_at(0)), least_degrees));
  while (count < std::min(most, needed_at(degrees_below(count, count)))) ++count;
  const auto kept = static_cast<std::size_t>(count);
  std::size_t launches = kept;
  while (launches - 2 * (launches / 8) < kept) ++launches;
  return launches;
}

}  // namespace fusedstep::results
