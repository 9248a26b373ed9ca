#pragma once

#include <cmath>
#include <numeric>
#include <span>

namespace fusedstep::results {

struct Moments {
  double mean;
  double deviation;  ///< The sample standard deviation, which is NaN for a single value.
};

/// Returns the mean and the standard deviation of one value or more.
inline Moments moments_of(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {.mean = mean,
          .deviation = values.size() > 1 ? std::sqrt(squares / (count - 1)) : std::nan("")};
}

}  // namespace fusedstep::results
