#include <algorithm>
#include <cmath>

#include <fusedstep/results/gate/estimate.hpp>
#include <fusedstep/results/history/levels.hpp>
#include <fusedstep/results/report.hpp>

namespace fusedstep::results {
namespace {

double median_between(const std::vector<double>& values, std::size_t begin, std::size_t end) {
  return median({values.data() + begin, values.data() + end});
}

/// Binary segmentation over windows of all sizes, and then the weakest steps are taken back.
class Segmenter {
 public:
  Segmenter(const std::vector<double>& values, double threshold, double chance)
      : values_(values),
        threshold_(threshold),
        // Each place is tried with windows of several sizes.
        chance_(chance / (4 * static_cast<double>(values.size()))),
        noise_(noise_of(values)),
        reach_(std::max(3 * noise_, threshold)) {
    const std::size_t window = std::min(2 * least_stay - 1, values.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::size_t begin = std::min(i - std::min(i, window / 2), values.size() - window);
      const double usual = median_between(values, begin, begin + window);
      sums_.push_back(sums_.back() + (std::abs(values[i] - usual) > reach_ ? usual : values[i]) -
                      values[0]);
    }
  }

  /// The first value of each level, and then the end.
  std::vector<std::size_t> find_edges() {
    edges_ = {0};
    split(0, values_.size(), critical_value(0, chance_) * noise_);
    edges_.push_back(values_.size());
    while (drop_weak_steps()) {
    }
    return edges_;
  }

  std::size_t count_odd_at_end(const Plateau& last, double chance) const {
    const auto others = static_cast<double>(values_.size() - least_stay);
    const double far = std::max(threshold_, critical_value(others, chance) * noise_);
    const double side = std::copysign(1.0, values_.back() - last.level);
    std::size_t odd = 0;
    while (odd + 1 < least_stay && side * (values_[last.end - 1 - odd] - last.level) > far) ++odd;
    return odd;
  }

 private:
  struct Step {
    std::size_t at = 0;
    double height = 0;
    double strength = 0;  ///< The square of the height over its error at a noise of 1.
  };

  double mean(std::size_t begin, std::size_t end) const {
    return (sums_[end] - sums_[begin]) / static_cast<double>(end - begin);
  }

  Step step_at(std::size_t begin, std::size_t at, std::size_t end) const {
    const double height = std::abs(mean(at, end) - mean(begin, at));
    const auto left = static_cast<double>(at - begin);
    const auto right = static_cast<double>(end - at);
    return {at, height, height * height * left * right / (left + right)};
  }

  Step strongest(std::size_t begin, std::size_t end) const {
    Step best;
    for (std::size_t at = begin + least_stay; at + least_stay <= end; ++at) {
      if (const Step step = step_at(begin, at, end); step.strength > best.strength) best = step;
    }
    return best;
  }

  void split(std::size_t begin, std::size_t end, double least) {
    Step best;
    for (std::size_t size = end - begin; size >= 2 * least_stay; size = (size + 1) / 2) {
      for (std::size_t from = begin; from + size / 2 < end; from += size / 2) {
        const Step step = strongest(from, std::min(from + size, end));
        if (step.height > std::max(threshold_ / 2, 1e-9) && step.strength > best.strength)
          best = step;
      }
    }
    if (best.strength <= least * least) return;
    split(begin, best.at, least);
    edges_.push_back(best.at);
    split(best.at, end, least);
  }

  /// What the root of a step's strength must reach, given the scatter round the present levels.
  double least_significant() const {
    double squares = 0;
    for (std::size_t i = 0; i + 1 < edges_.size(); ++i) {
      const double level = values_[0] + mean(edges_[i], edges_[i + 1]);
      for (std::size_t at = edges_[i]; at < edges_[i + 1]; ++at)
        squares += std::pow(std::min(std::abs(values_[at] - level), reach_), 2);
    }
    const auto degrees = static_cast<double>(values_.size() - (edges_.size() - 1));
    return critical_value(degrees, chance_) * std::sqrt(squares / degrees);
  }

  /// Returns whether it dropped any.
  bool drop_weak_steps() {
    const std::size_t before = edges_.size();
    if (before == 2) return false;
    for (std::size_t i = 1; i + 1 < edges_.size(); ++i) {
      if (const Step best = strongest(edges_[i - 1], edges_[i + 1]); best.at > 0)
        edges_[i] = best.at;
    }
    const double least = least_significant();
    while (edges_.size() > 2) {
      std::vector<double> scores;
      for (std::size_t i = 1; i + 1 < edges_.size(); ++i) {
        const Step step = step_at(edges_[i - 1], edges_[i], edges_[i + 1]);
        scores.push_back(std::min(step.height / std::max(threshold_, 1e-9),
                                  std::sqrt(step.strength) / std::max(least, 1e-9)));
      }
      const auto weakest = std::ranges::min_element(scores);
      if (*weakest >= 1) break;
      edges_.erase(edges_.begin() + 1 + (weakest - scores.begin()));
    }
    return edges_.size() < before;
  }

  const std::vector<double>& values_;
  double threshold_, chance_, noise_;
  double reach_;  ///< A value further than this from its neighbours is an outlier.
  /// Running sums, from the first value, with the neighbours' median in place of each outlier.
  std::vector<double> sums_{0};
  std::vector<std::size_t> edges_;
};

}  // namespace

double noise_of(const std::vector<double>& values) {
  if (values.size() < 2) return 0;
  std::vector<double> jumps(values.size() - 1);
  for (std::size_t i = 0; i < jumps.size(); ++i) jumps[i] = std::abs(values[i + 1] - values[i]);
  // A high quantile, since the median would overlook a machine that flips between two speeds.
  const std::size_t rare = std::min(jumps.size() / 3, 4 + jumps.size() / 20);
  const auto usual = jumps.end() - 1 - static_cast<std::ptrdiff_t>(rare);
  std::ranges::nth_element(jumps, usual);
  const double beyond = static_cast<double>(rare + 1) / static_cast<double>(values.size());
  return *usual / (std::sqrt(2.0) * critical_value(0, beyond));
}

Levels find_levels(const std::vector<double>& values, double threshold, double chance) {
  Levels levels;
  if (values.empty()) return levels;
  Segmenter segmenter(values, threshold, chance);
  const std::vector<std::size_t> edges = segmenter.find_edges();
  for (std::size_t i = 0; i + 1 < edges.size(); ++i)
    levels.plateaus.push_back(
        {edges[i], edges[i + 1], median_between(values, edges[i], edges[i + 1])});
  if (values.size() > least_stay)
    levels.odd_at_end = segmenter.count_odd_at_end(levels.plateaus.back(), chance);
  return levels;
}

}  // namespace fusedstep::results
