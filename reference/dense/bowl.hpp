#pragma once

#include <cstdint>

#include <fusedstep/reference/values.hpp>

namespace fusedstep::reference {

/// Some weights of the synthetic objective: a tensor's, from `offset` on.
struct BowlPart {
  std::uint64_t seed;
  std::int64_t tensor, offset;
  Values weights;

  Values targets() const;
  /// Summed over a worker's samples.
  Values gradient(std::int64_t step, std::int64_t worker, float samples, float scale) const;
};

}  // namespace fusedstep::reference
