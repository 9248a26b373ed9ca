#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include <boost/math/distributions/students_t.hpp>
#include <boost/math/tools/minima.hpp>

#include <fusedstep/results/gate/estimate.hpp>

// The basis is the two-sample trimmed t-test (Yuen and Dixon, "The approximate behaviour and
// performance of the two-sample trimmed t", Biometrika 60, 1973). Each side drops its highest and
// lowest eighth, which leaves h values with the mean m. SS is the sum of squared deviations of the
// side after winsorizing, which replaces each dropped value by the nearest one that was kept. Then
//
//     change = m_next - m_base
//     df     = h_base + h_next - 2
//     noise  = sqrt((SS_base + SS_next) / df)
//     margin = t(df, alpha) * noise * sqrt(1 / h_base + 1 / h_next)
//
// For example, 8 launches a side give h = 6 and df = 10. With noise = 0.03 and alpha = 0.05, the
// margin is 2.23 * 0.03 * 0.577 = 0.039, or about 4%.
//
// The gate changes that interval in four ways:
// 1. Its lower end is made monotonic in the new launches (`TwoSamples::margin_below`).
// 2. With few launches, t is so large that even a doubling would pass. A normal interval with a
//    pessimistic noise is therefore computed too, and the narrower of the two counts.
// 3. That normal interval is widened by the drift of the limit loop.
// 4. The variance between the base's runs is added (`between_run_variance`).

namespace fusedstep::results {
namespace {

/// With fewer degrees of freedom, only the normal interval is used.
constexpr double min_degrees_of_freedom = 3;

/// Returns the widened margin, but at most log(1.95), so that no drift of the machine excuses a
/// doubling. The result is never below the original margin.
double cap_widening(double margin, double widened) {
  return std::max(margin, std::min(widened, std::log(1.95)));
}

/// Returns the sum of squared deviations from the mean.
double sum_of_squares(const std::vector<double>& values) {
  const double centre =
      std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  return squares;
}

/// One side's trimmed mean and winsorized sum of squares.
struct TrimmedSample {
  explicit TrimmedSample(const std::vector<double>& values)
      : TrimmedSample(values, std::ssize(values) / 8) {}

  TrimmedSample(std::vector<double> values, std::ptrdiff_t cut) : winsorized(std::move(values)) {
    std::ranges::sort(winsorized);
    const auto first = winsorized.begin() + cut;
    const auto last = winsorized.end() - cut;
    count = static_cast<double>(last - first);
    mean = std::accumulate(first, last, 0.0) / count;
    std::fill(winsorized.begin(), first, *first);
    std::fill(last, winsorized.end(), *(last - 1));
    squares = sum_of_squares(winsorized);
  }

  /// Returns the same side with every value above `cap` lowered to `cap`.
  TrimmedSample capped_at(double cap) const {
    std::vector<double> values = winsorized;
    for (double& value : values) value = std::min(value, cap);
    return TrimmedSample(values);
  }

  /// The sorted values, with each dropped one replaced by the nearest that was kept.
  std::vector<double> winsorized;
  double count = 0, mean = 0;  ///< h and m, of the values that were kept.
  double squares = 0;          ///< SS, of the winsorized values.
};

/// Both sides, and their pooled noise.
struct TwoSamples {
  explicit TwoSamples(const LogSamples& samples) : base(samples.base), next(samples.next) {}

  double degrees_of_freedom() const { return base.count + next.count - 2; }
  /// Returns the standard error of the change for a noise of 1.
  double unit_error() const { return std::sqrt(1 / base.count + 1 / next.count); }
  double base_noise() const {
    return base.count > 1 ? std::sqrt(base.squares / (base.count - 1)) : 0;
  }
  /// Returns the pooled standard deviation of the base and `other`.
  double pooled_noise(const TrimmedSample& other) const {
    return degrees_of_freedom() > 0
               ? std::sqrt((base.squares + other.squares) / degrees_of_freedom())
               : 0;
  }

  /// Returns the margin below the change, for an interval of `factor` * max(`min_noise`, pooled
  /// noise).
  ///
  /// One very slow launch raises the noise more than the mean, so in the plain formula it lowers
  /// the interval's lower end, and could hide a slowdown. The lower end is therefore the highest
  /// that any set of launches no slower than these would give. For a given mean, capping the
  /// slowest launches leaves the least noise, so only caps need to be tried:
  ///
  ///     margin = min over cap of (m_next - m_capped + factor * noise_capped)
  ///
  /// That function of the cap has a single minimum, which Brent's method finds.
  double margin_below(double factor, double min_noise) const {
    const auto margin_at = [&](double cap) {
      const TrimmedSample capped = next.capped_at(cap);
      return next.mean - capped.mean + factor * std::max(min_noise, pooled_noise(capped));
    };
    const double fastest = next.winsorized.front();
    const double found =
        boost::math::tools::brent_find_minima(margin_at, fastest, next.winsorized.back(),
                                              std::numeric_limits<double>::digits)
            .second;
    return std::min(found, margin_at(fastest));
  }

  TrimmedSample base, next;
};

/// Returns the degrees of freedom for the interval's lower end. Capping removes much of the new
/// side's noise, so counting all of that side's degrees would give too many false alarms. In
/// simulations of 3 to 24 launches a side, counting a third gives the false alarm rate of the plain
/// test.
double lower_degrees_of_freedom(double base_count, double next_count) {
  return base_count - 1 + (std::min(base_count, next_count) - 1) / 3;
}

/// Returns the variance that differences between whole runs, such as nights, add to the change.
/// This is the method-of-moments estimate of a one-way random-effects model with k runs:
///
///     between = max(0, variance of the runs' means - mean squared standard error of a run)
///
/// The new side is one run and the base is the mean of k, so the change has between * (1 + 1 / k).
double between_run_variance(const std::vector<std::vector<double>>& runs) {
  std::vector<double> means;
  double within_runs = 0;
  for (const std::vector<double>& values : runs) {
    if (values.size() < 2) continue;
    const TrimmedSample run(values);
    means.push_back(run.mean);
    within_runs += run.squares / (run.count * (run.count - 1));
  }
  if (means.size() < 2) return 0;
  const auto count = static_cast<double>(means.size());
  return std::max(0.0, sum_of_squares(means) / (count - 1) - within_runs / count) * (1 + 1 / count);
}

}  // namespace

double critical_value(double degrees_of_freedom, double alpha) {
  namespace math = boost::math;
  // By default Boost works in long double, which no interval needs, and which is slow to compile.
  using InDouble = math::policies::policy<math::policies::promote_double<false>>;
  const auto upper = [&](const auto& distribution) {
    return math::quantile(math::complement(distribution, alpha / 2));
  };
  if (degrees_of_freedom == 0) return upper(math::normal_distribution<double, InDouble>());
  return upper(math::students_t_distribution<double, InDouble>(degrees_of_freedom));
}

TrimmedMean trimmed_mean(std::vector<double> values, std::size_t cut) {
  const TrimmedSample sample(std::move(values), static_cast<std::ptrdiff_t>(cut));
  return {.count = sample.count, .mean = sample.mean, .squares = sample.squares};
}

ChangeEstimate estimate_change(const LogSamples& samples, double alpha) {
  const TwoSamples sides(samples);
  const double measured = sides.pooled_noise(sides.next);
  ChangeEstimate found{.base = sides.base.mean, .next = sides.next.mean, .noise = measured};

  // The normal interval takes the noise to be the larger of the assumed noise and 1.5 times the
  // measured one.
  const double normal_factor = 1.5 * critical_value(0, alpha) * sides.unit_error();
  const double min_noise = samples.assumed_noise / 1.5;
  found.margin_below = sides.margin_below(normal_factor, min_noise);
  found.margin_above = normal_factor * std::max(min_noise, measured);
  if (!samples.base_over_limit.empty() && !samples.next_over_limit.empty()) {
    found.drift = found.change() - (TrimmedSample(samples.next_over_limit).mean -
                                    TrimmedSample(samples.base_over_limit).mean);
    // Only the base's noise is used here, since a slower new launch must not widen the margin.
    const double allowed = normal_factor * std::max(min_noise, sides.base_noise());
    found.margin_below = cap_widening(found.margin_below, allowed + found.drift);
    found.margin_above = cap_widening(found.margin_above, found.margin_above - found.drift);
  }
  if (sides.degrees_of_freedom() < min_degrees_of_freedom || sides.base.count < 2) {
    found.noise = std::max(samples.assumed_noise, measured);
    found.noise_is_assumed = true;
    return found;
  }

  // The t interval replaces the normal one where it is narrower. The margin from the runs is
  // independent of both, so it adds in quadrature.
  const double critical = critical_value(sides.degrees_of_freedom(), alpha);
  const double from_runs = critical * std::sqrt(between_run_variance(samples.base_runs));
  const auto with_runs = [&](double from_launches) {
    return cap_widening(from_launches, std::hypot(from_launches, from_runs));
  };
  const double below =
      critical_value(lower_degrees_of_freedom(sides.base.count, sides.next.count), alpha) *
      sides.unit_error();
  found.margin_below = with_runs(std::min(found.margin_below, sides.margin_below(below, 0)));
  found.margin_above =
      with_runs(std::min(found.margin_above, critical * sides.unit_error() * measured));
  found.min_margin = std::min(from_runs, found.margin_below);
  return found;
}

std::size_t launches_needed_for(double margin, double noise, double alpha) {
  // Solving margin = t * noise * sqrt(2 / h) for h gives h = 2 * (t * noise / margin)^2. Since t
  // depends on h, the search goes up from the h of the normal distribution. Then the launches that
  // trimming drops are added.
  constexpr double limit = 1e6;
  const auto needed_at = [&](double degrees_of_freedom) {
    return 2 * std::pow(critical_value(degrees_of_freedom, alpha) * noise / margin, 2);
  };
  double count = std::floor(std::max(std::min(limit, needed_at(0)), min_degrees_of_freedom));
  while (count < std::min(limit, needed_at(lower_degrees_of_freedom(count, count)))) ++count;
  const auto kept = static_cast<std::size_t>(count);
  std::size_t launches = kept;
  while (launches - 2 * (launches / 8) < kept) ++launches;
  return launches;
}

}  // namespace fusedstep::results
