#pragma once

#include <cstdint>

namespace fusedstep {

/// A learning rate schedule with linear warm-up and cosine decay. It gives the same bits on every
/// system.
struct Schedule {
  /// The peak learning rate.
  double lr = 0;
  /// The rate rises linearly over this many steps, and is `lr` in the last of them.
  std::int64_t warmup_steps = 0;
  /// After the warm-up, the rate falls along half a cosine, and is 0 from this step on. With the
  /// default of 0, it stays at `lr`.
  std::int64_t cosine_end = 0;

  /// @param step The number of a step, counted from 0.
  /// @return The learning rate of that step.
  double at(std::int64_t step) const;
};

}  // namespace fusedstep
