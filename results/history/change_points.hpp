#pragma once

#include <cstddef>
#include <vector>

// Change-point detection: finds where the mean of a noisy series steps to a new level. All values
// are logarithms, so a step of 0.05 is about 5%.
namespace fusedstep::results {

/// A level needs this many values in a row. Fewer are outliers.
inline constexpr std::size_t min_segment_length = 3;

/// The values [begin, end) between two change points.
struct Segment {
  std::size_t begin, end;
  double level;  ///< The median of those values.
};

struct Segmentation {
  std::vector<Segment> segments;
  /// How many of the last values differ from the last level, but are still too few for a new one.
  std::size_t trailing_outliers = 0;
};

/// Returns a robust estimate of a value's standard deviation, which a few steps and outliers do not
/// affect.
double estimate_noise(const std::vector<double>& values);

/// Splits a series into segments whose levels differ from their neighbours' by at least
/// `threshold`. `alpha` is the probability of finding a change point in pure noise.
Segmentation find_change_points(const std::vector<double>& values, double threshold, double alpha);

}  // namespace fusedstep::results
