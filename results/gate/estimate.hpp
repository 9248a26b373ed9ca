#pragma once

#include <cstddef>
#include <vector>

// The statistics of the gate. All values are logarithms, turned so that higher is worse.
namespace fusedstep::results {

/// The size that Student's t exceeds, either way, with this chance. With 0 degrees it is normal.
double critical_value(double degrees, double chance);

/// One value for each launch of the two sides.
struct Evidence {
  std::vector<double> base, next;
  /// The noise that is allowed for where the launches are too few to show it.
  double assumed_noise = 0;
  /// The same times over those of the limit loop, if it was timed. Whatever part of a change these
  /// lack is the machine's own drift.
  std::vector<double> base_over_limit = {}, next_over_limit = {};
  /// The base's values once more, by run. Several runs show how much a whole run may be off.
  std::vector<std::vector<double>> base_runs = {};
};

struct Estimate {
  double base = 0, next = 0;  ///< Trimmed means.
  /// How far the confidence interval reaches below and above the change.
  double margin_below = 0, margin_above = 0;
  double noise = 0;  ///< The standard deviation of a launch, measured or assumed.
  bool noise_is_assumed = false;
  double least_margin = 0;  ///< What would be left of a margin with any number of launches a run.
  double drift = 0;         ///< The part of the change that the limit loop shares.

  double change() const { return next - base; }
  double low() const { return change() - margin_below; }
  double high() const { return change() + margin_above; }
};

/// `chance` is that of an interval which misses the true change. Neither side may be empty.
/// Raising a value of `next` or of `next_over_limit` lowers neither `change()` nor `low()`.
Estimate estimate_change(const Evidence& evidence, double chance);

/// How many launches a side would bring the margins down to `wanted`, at this noise.
std::size_t launches_for(double wanted, double noise, double chance);

}  // namespace fusedstep::results
