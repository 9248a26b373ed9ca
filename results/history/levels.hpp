#pragma once

#include <cstddef>
#include <vector>

// Finds where a noisy series changes its level. All values are logarithms.
namespace fusedstep::results {

/// Fewer values than this in a row are outliers, and no level.
inline constexpr std::size_t least_stay = 3;

struct Plateau {
  std::size_t begin, end;
  double level;  ///< The median.
};

struct Levels {
  std::vector<Plateau> plateaus;
  /// How many of the last values stand out, though they are too few yet for a level.
  std::size_t odd_at_end = 0;
};

/// The standard deviation of a value, which steps and outliers leave alone while they are rare.
double noise_of(const std::vector<double>& values);

/// Neighbouring levels differ by at least `threshold`. `chance` is that of finding a step in noise.
Levels find_levels(const std::vector<double>& values, double threshold, double chance);

}  // namespace fusedstep::results
