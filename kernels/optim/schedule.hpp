#pragma once

#include <cstdint>

namespace fusedstep {

/// A learning rate for each step, with the same bits on every system.
struct Schedule {
  double lr = 0;
  /// The rate rises evenly, and is `lr` in the last of these steps.
  std::int64_t warmup_steps = 0;
  /// If above 0: after the warm-up, the rate falls along half a cosine, to 0 from this step on.
  std::int64_t cosine_end = 0;

  /// Steps count from 0.
  double at(std::int64_t step) const;
};

}  // namespace fusedstep
