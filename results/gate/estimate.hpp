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
  /// How far the machine itself is seen to have moved between the sides.
  double drift = 0;
  /// The base's values once more, by run. Several runs show how much a whole run may be off.
  std::vector<std::vector<double>> base_runs = {};
};

struct Estimate {
  double base = 0, next = 0;  ///< Trimmed means.
  double margin = 0;          ///< Half the width of the interval round the change.
  double noise = 0;           ///< The standard deviation of a launch, measured or assumed.
  bool noise_is_assumed = false;
  double least_margin = 0;  ///< What would be left of it with any number of launches in a run.

  double change() const { return next - base; }
};

/// `chance` is that of an interval which misses the true change. Neither side may be empty.
Estimate estimate_change(const Evidence& evidence, double chance);

/// How many launches a side would bring the margin down to `wanted`, at this noise.
std::size_t launches_for(double wanted, double noise, double chance);

}  // namespace fusedstep::results
