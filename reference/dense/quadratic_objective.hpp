#pragma once

#include <cstdint>

#include <fusedstep/reference/values.hpp>

namespace fusedstep::reference {

/// The synthetic objective, half the squared distance to seeded targets, on a slice of one tensor.
struct QuadraticObjective {
  std::uint64_t seed;
  std::int64_t tensor;
  std::int64_t offset;  ///< The position in the tensor of the first of `weights`.
  Values weights;

  Values targets() const;
  /// Returns the sum of the gradients of a worker's samples in a step, times `loss_scale`.
  Values gradient(std::int64_t step, std::int64_t worker, float samples, float loss_scale) const;
};

}  // namespace fusedstep::reference
