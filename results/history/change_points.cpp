#include <algorithm>
#include <cmath>

#include <fusedstep/results/gate/estimate.hpp>
#include <fusedstep/results/history/change_points.hpp>
#include <fusedstep/results/report.hpp>

namespace fusedstep::results {
namespace {

double median_between(const std::vector<double>& values, std::size_t begin, std::size_t end) {
  return median({values.data() + begin, values.data() + end});
}

/// Binary segmentation on seeded intervals (after Kovacs et al., "Seeded binary segmentation",
/// Biometrika 110, 2023), followed by backward elimination.
///
/// 1. A Hampel filter replaces each outlier by the median of the five values around it.
/// 2. A step with l values to its left and r to its right has the CUSUM statistic
///
///        C = |mean_right - mean_left| * sqrt(l * r / (l + r))
///
///    For example, a step of 0.1 with 8 values on each side has C = 0.2, which is 10 standard
///    errors at a noise of 0.02.
/// 3. `split` finds the largest C in the whole range, and in overlapping windows of a half, a
///    quarter and so on of its length, which reveal short segments too. If C is significant, it
///    splits the range there and recurses into both parts.
/// 4. `drop_weak_steps` moves each change point to the best place between its neighbours, and
///    removes those that are below the threshold or fail a t-test.
class Segmenter {
 public:
  Segmenter(const std::vector<double>& values, double threshold, double alpha)
      : values_(values),
        threshold_(threshold),
        // Bonferroni's correction, for about four windows at each position.
        alpha_(alpha / (4 * static_cast<double>(values.size()))),
        noise_(estimate_noise(values)),
        outlier_distance_(std::max(3 * noise_, threshold)) {
    const std::size_t window = std::min(2 * min_segment_length - 1, values.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::size_t begin = std::min(i - std::min(i, window / 2), values.size() - window);
      const double usual = median_between(values, begin, begin + window);
      sums_.push_back(sums_.back() +
                      (std::abs(values[i] - usual) > outlier_distance_ ? usual : values[i]) -
                      values[0]);
    }
  }

  /// Returns the index at which each segment begins, followed by the number of values.
  std::vector<std::size_t> find_boundaries() {
    boundaries_ = {0};
    split(0, values_.size(), critical_value(0, alpha_) * noise_);
    boundaries_.push_back(values_.size());
    while (drop_weak_steps()) {
    }
    return boundaries_;
  }

  /// Counts the values at the end that lie significantly on one side of the last segment's level.
  std::size_t count_trailing_outliers(const Segment& last, double alpha) const {
    const auto others = static_cast<double>(values_.size() - min_segment_length);
    const double min_distance = std::max(threshold_, critical_value(others, alpha) * noise_);
    const double side = std::copysign(1.0, values_.back() - last.level);
    std::size_t count = 0;
    while (count + 1 < min_segment_length &&
           side * (values_[last.end - 1 - count] - last.level) > min_distance)
      ++count;
    return count;
  }

 private:
  struct Step {
    std::size_t at = 0;
    double height = 0;
    double cusum_squared = 0;  ///< The square of the CUSUM statistic C.
  };

  double mean(std::size_t begin, std::size_t end) const {
    return (sums_[end] - sums_[begin]) / static_cast<double>(end - begin);
  }

  Step step_at(std::size_t begin, std::size_t at, std::size_t end) const {
    const double height = std::abs(mean(at, end) - mean(begin, at));
    const auto left = static_cast<double>(at - begin);
    const auto right = static_cast<double>(end - at);
    return {.at = at,
            .height = height,
            .cusum_squared = height * height * left * right / (left + right)};
  }

  /// Returns the step with the largest C in [begin, end).
  Step strongest(std::size_t begin, std::size_t end) const {
    Step best;
    for (std::size_t at = begin + min_segment_length; at + min_segment_length <= end; ++at) {
      if (const Step step = step_at(begin, at, end); step.cusum_squared > best.cusum_squared)
        best = step;
    }
    return best;
  }

  /// Adds the change points in [begin, end) whose C exceeds `min_cusum`.
  void split(std::size_t begin, std::size_t end, double min_cusum) {
    Step best;
    for (std::size_t size = end - begin; size >= 2 * min_segment_length; size = (size + 1) / 2) {
      for (std::size_t from = begin; from + size / 2 < end; from += size / 2) {
        const Step step = strongest(from, std::min(from + size, end));
        if (step.height > std::max(threshold_ / 2, 1e-9) && step.cusum_squared > best.cusum_squared)
          best = step;
      }
    }
    if (best.cusum_squared <= min_cusum * min_cusum) return;
    split(begin, best.at, min_cusum);
    boundaries_.push_back(best.at);
    split(best.at, end, min_cusum);
  }

  /// Returns the C that a step needs: Student's t times the standard deviation of the values around
  /// the present segments' means. An outlier counts with at most `outlier_distance_`.
  double critical_cusum() const {
    double squares = 0;
    for (std::size_t i = 0; i + 1 < boundaries_.size(); ++i) {
      const double level = values_[0] + mean(boundaries_[i], boundaries_[i + 1]);
      for (std::size_t at = boundaries_[i]; at < boundaries_[i + 1]; ++at)
        squares += std::pow(std::min(std::abs(values_[at] - level), outlier_distance_), 2);
    }
    const auto degrees = static_cast<double>(values_.size() - (boundaries_.size() - 1));
    return critical_value(degrees, alpha_) * std::sqrt(squares / degrees);
  }

  /// Refines the change points and removes the weak ones. Returns whether it removed any.
  bool drop_weak_steps() {
    const std::size_t before = boundaries_.size();
    if (before == 2) return false;
    for (std::size_t i = 1; i + 1 < boundaries_.size(); ++i) {
      if (const Step best = strongest(boundaries_[i - 1], boundaries_[i + 1]); best.at > 0)
        boundaries_[i] = best.at;
    }
    const double min_cusum = critical_cusum();
    while (boundaries_.size() > 2) {
      std::vector<double> scores;
      for (std::size_t i = 1; i + 1 < boundaries_.size(); ++i) {
        const Step step = step_at(boundaries_[i - 1], boundaries_[i], boundaries_[i + 1]);
        scores.push_back(std::min(step.height / std::max(threshold_, 1e-9),
                                  std::sqrt(step.cusum_squared) / std::max(min_cusum, 1e-9)));
      }
      const auto weakest = std::ranges::min_element(scores);
      if (*weakest >= 1) break;
      boundaries_.erase(boundaries_.begin() + 1 + (weakest - scores.begin()));
    }
    return boundaries_.size() < before;
  }

  const std::vector<double>& values_;
  double threshold_, alpha_, noise_;
  double outlier_distance_;  ///< A value further than this from the local median is an outlier.
  /// The prefix sums of the filtered values, from each of which the first value is subtracted for
  /// accuracy.
  std::vector<double> sums_{0};
  std::vector<std::size_t> boundaries_;
};

}  // namespace

double estimate_noise(const std::vector<double>& values) {
  if (values.size() < 2) return 0;
  std::vector<double> differences(values.size() - 1);
  for (std::size_t i = 0; i < differences.size(); ++i)
    differences[i] = std::abs(values[i + 1] - values[i]);
  // The difference of two neighbours has the standard deviation sqrt(2) * noise. If a fraction p of
  // the absolute differences exceeds d, then noise = d / (sqrt(2) * z(p)), with the normal critical
  // value z. A high quantile is used, since the median would overlook a machine that alternates
  // between two speeds.
  const std::size_t rare = std::min(differences.size() / 3, 4 + differences.size() / 20);
  const auto usual = differences.end() - 1 - static_cast<std::ptrdiff_t>(rare);
  std::ranges::nth_element(differences, usual);
  const double beyond = static_cast<double>(rare + 1) / static_cast<double>(values.size());
  return *usual / (std::sqrt(2.0) * critical_value(0, beyond));
}

Segmentation find_change_points(const std::vector<double>& values, double threshold, double alpha) {
  Segmentation segmentation;
  if (values.empty()) return segmentation;
  Segmenter segmenter(values, threshold, alpha);
  const std::vector<std::size_t> boundaries = segmenter.find_boundaries();
  for (std::size_t i = 0; i + 1 < boundaries.size(); ++i)
    segmentation.segments.push_back({boundaries[i], boundaries[i + 1],
                                     median_between(values, boundaries[i], boundaries[i + 1])});
  if (values.size() > min_segment_length)
    segmentation.trailing_outliers =
        segmenter.count_trailing_outliers(segmentation.segments.back(), alpha);
  return segmentation;
}

}  // namespace fusedstep::results
