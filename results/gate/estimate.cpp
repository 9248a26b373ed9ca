#include <algorithm>
#include <cmath>
#include <numeric>

#include <boost/math/distributions/students_t.hpp>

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
  explicit Trimmed(std::vector<double> values) {
    std::ranges::sort(values);
    const auto cut = std::ssize(values) / 8;
    const auto first = values.begin() + cut;
    const auto last = values.end() - cut;
    count = static_cast<double>(last - first);
    mean = std::accumulate(first, last, 0.0) / count;
    std::fill(values.begin(), first, *first);
    std::fill(last, values.end(), *(last - 1));
    squares = squares_of(values);
  }

  double count = 0, mean = 0;
  double squares = 0;  ///< With the values that were cut moved to the ends of the rest.
};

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
  const Trimmed base(evidence.base);
  const Trimmed next(evidence.next);
  const double degrees = base.count + next.count - 2;
  const double measured = degrees > 0 ? std::sqrt((base.squares + next.squares) / degrees) : 0;
  const double dilution = std::sqrt(1 / base.count + 1 / next.count);

  // From few launches Student's interval is so wide that it would miss a gross slowdown. This one
  // takes the noise to be at most what is assumed, or half as much again as was measured.
  const double allowed =
      critical_value(0, chance) * dilution * std::max(evidence.assumed_noise, 1.5 * measured);
  const double cautious = at_most_a_doubling(allowed, allowed + evidence.drift);
  if (degrees < least_degrees)
    return {base.mean, next.mean, cautious, std::max(evidence.assumed_noise, measured), true};
  const double critical = critical_value(degrees, chance);
  const double from_launches = std::min(critical * dilution * measured, cautious);
  const double from_runs = critical * std::sqrt(variance_from_runs(evidence.base_runs));
  const double margin = at_most_a_doubling(from_launches, std::hypot(from_launches, from_runs));
  return {base.mean, next.mean, margin, measured, false, std::min(from_runs, margin)};
}

std::size_t launches_for(double wanted, double noise, double chance) {
  constexpr double most = 1e6;
  const auto needed_at = [&](double degrees) {
    return 2 * std::pow(critical_value(degrees, chance) * noise / wanted, 2);
  };
  auto kept = static_cast<std::size_t>(std::max(std::min(most, needed_at(0)), least_degrees));
  while (static_cast<double>(kept) < std::min(most, needed_at(2 * static_cast<double>(kept) - 2)))
    ++kept;
  std::size_t launches = kept;
  while (launches - 2 * (launches / 8) < kept) ++launches;
  return launches;
}

}  // namespace fusedstep::results
