#pragma once

#include <cstdint>
#include <vector>

#include <fusedstep/results/report.hpp>
#include <fusedstep/suite/train/task.hpp>

namespace fusedstep::suite {

/// Sums over consecutive steps.
struct Stretch {
  std::int64_t last_step = 0;  ///< Counted from 1.
  double lr = 0;               ///< Of that step.
  double steps = 0, samples = 0, loss = 0, right = 0, seconds = 0;

  void add(const Stretch& later);
  Score score() const { return {loss / samples, right / samples}; }
};

/// What a report keeps of a training's steps and tests.
class Curves {
 public:
  static constexpr std::int64_t max_points = 2000;

  explicit Curves(std::int64_t steps) : steps_in_point_(detail::ceil_div(steps, max_points)) {}

  void add(const Stretch& step);
  void add_test(std::int64_t step, const Score& score);
  /// Collective. Sets the samples, each the slowest rank's time for a step, and the details.
  void write(const Ranks& ranks, results::CaseResult& result) const;

 private:
  std::int64_t steps_in_point_;
  std::vector<Stretch> points_;
  std::vector<std::pair<std::int64_t, Score>> tests_;
};

}  // namespace fusedstep::suite
