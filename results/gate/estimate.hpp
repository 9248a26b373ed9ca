#pragma once

#include <cstddef>
#include <vector>

// The statistics of the regression gate: a confidence interval for the change between two samples.
//
// Each value is the logarithm of one launch's measurement, negated for a metric where higher is
// better. So a positive change is always a regression, and a change of 0.05 is about 5%.
namespace fusedstep::results {

/// Returns the two-sided critical value t of Student's distribution: P(|T| > t) = alpha. With 0
/// degrees of freedom it returns that of the normal distribution, such as 1.96 for alpha = 0.05.
double critical_value(double degrees_of_freedom, double alpha);

/// A mean that leaves out the extreme values, and what its error is estimated from.
struct TrimmedMean {
  double count, mean;  ///< Of the values that were kept.
  /// The sum of squared deviations, with each dropped value replaced by the nearest that was kept.
  double squares;
};

/// Returns the mean of `values` without the `cut` lowest and the `cut` highest.
TrimmedMean trimmed_mean(std::vector<double> values, std::size_t cut);

/// The input of the test, with one value for each launch.
struct LogSamples {
  std::vector<double> base, next;
  /// The standard deviation of a value that is assumed where the launches are too few to show it.
  double assumed_noise = 0;
  /// The same times divided by those of the limit loop, if that was timed. The part of a change
  /// that these ratios do not show is drift of the machine.
  std::vector<double> base_over_limit = {}, next_over_limit = {};
  /// The values of `base` again, grouped by run, to estimate the variance between runs.
  std::vector<std::vector<double>> base_runs = {};
};

/// The change from `base` to `next`, with its confidence interval.
struct ChangeEstimate {
  double base = 0, next = 0;  ///< The trimmed mean of each side.
  /// How far the confidence interval reaches below and above the change.
  double margin_below = 0, margin_above = 0;
  double noise = 0;  ///< The standard deviation of a value, measured or assumed.
  bool noise_is_assumed = false;
  /// The margin that is due to the variance between runs, which more launches would not shrink.
  double min_margin = 0;
  double drift = 0;  ///< How much the limit loop has changed.

  double change() const { return next - base; }
  double low() const { return change() - margin_below; }
  double high() const { return change() + margin_above; }
};

/// Returns the change with an interval of confidence 1 - alpha. Neither side may be empty.
///
/// The result is monotonic: raising a value of `next` or of `next_over_limit` lowers neither
/// `change()` nor `low()`. So a slower launch never turns a failure into a pass.
ChangeEstimate estimate_change(const LogSamples& samples, double alpha);

/// Returns how many launches on each side would bring the interval's margin down to `margin`, if a
/// launch has the standard deviation `noise`.
std::size_t launches_needed_for(double margin, double noise, double alpha);

}  // namespace fusedstep::results
