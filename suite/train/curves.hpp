#pragma once

#include <cstdint>
#include <vector>

#include <fusedstep/results/report.hpp>
#include <fusedstep/suite/train/task.hpp>

namespace fusedstep::suite {

/// Sums over consecutive steps.
struct StepTotals {
  std::int64_t last_step = 0;  ///< Counted from 1.
  double lr = 0;               ///< Of that step.
  double steps = 0, samples = 0, loss = 0, right = 0, seconds = 0;

  void add(const StepTotals& later);
  Score score() const { return {loss / samples, right / samples}; }
};

/// What a report keeps of a training's steps and tests.
class Curves {
 public:
  static constexpr std::int64_t max_points = 2000;

  explicit Curves(std::int64_t steps) : steps_in_point_(detail::ceil_div(steps, max_points)) {}

  void add(const StepTotals& step);
  /// Replaces an earlier test after the same step.
  void add_test(std::int64_t step, const Score& score);
  /// Collective. Gives each point the time of its slowest rank. Call it before any times are read.
  void gather_times(const Ranks& ranks);

  /// For each point, the mean loss of its steps.
  std::vector<double> losses() const;
  /// For each point, the mean time of its steps.
  std::vector<double> step_times() const;
  /// Sets the details `curves` and `test_curves`.
  void add_details(results::CaseResult& result) const;

  /// The sums behind the points, from which `restore` goes on exactly.
  boost::json::object to_json() const;
  void restore(const results::Node& stored);

 private:
  std::int64_t steps_in_point_;
  std::vector<StepTotals> points_;
  std::size_t points_gathered_ = 0;  ///< So many have their final time.
  std::vector<std::pair<std::int64_t, Score>> tests_;
};

}  // namespace fusedstep::suite
