#pragma once

#include <cstdint>
#include <vector>

#include <fusedstep/results/report.hpp>
#include <fusedstep/suite/train/task.hpp>

namespace fusedstep::suite {

/// Sums over consecutive steps.
struct StepTotals {
  std::int64_t last_step = 0;  ///< The last of the steps, counted from 1.
  double lr = 0;               ///< The learning rate of that step.
  double steps = 0, samples = 0, loss = 0, correct = 0, seconds = 0;

  void add(const StepTotals& later);
  Score score() const { return {loss / samples, correct / samples}; }
};

/// A training's curves of loss, accuracy and step time, and its test scores. In a long training,
/// each point of a curve sums several steps.
class Curves {
 public:
  static constexpr std::int64_t max_points = 2000;

  explicit Curves(std::int64_t steps) : steps_in_point_(detail::ceil_div(steps, max_points)) {}

  void add(const StepTotals& step);
  /// Adds a test score, which replaces an earlier one of the same step.
  void add_test(std::int64_t step, const Score& score);
  /// Gives each point the time of its slowest rank. It is collective, and must precede reading
  /// times.
  void gather_times(const Ranks& ranks);

  /// Returns the mean loss of each point's steps.
  std::vector<double> losses() const;
  /// Returns the mean time of each point's steps.
  std::vector<double> step_times() const;
  /// Sets the details `curves` and `test_curves`.
  void add_details(results::CaseResult& result) const;

  /// Returns the sums behind the points, from which `restore` continues the curves exactly.
  boost::json::object to_json() const;
  void restore(const results::Node& stored);

 private:
  std::int64_t steps_in_point_;
  std::vector<StepTotals> points_;
  std::size_t final_points_ = 0;  ///< The number of points that have their slowest rank's time.
  std::vector<std::pair<std::int64_t, Score>> tests_;
};

}  // namespace fusedstep::suite
