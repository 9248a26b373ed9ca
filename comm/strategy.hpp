#pragma once

#include <cstdint>

#include <fusedstep/comm/options.hpp>

namespace fusedstep {

/// How a `DistributedOptimizer` exchanges gradients. It must be the same on all ranks.
struct Strategy {
  /// The reduction is always a mean, and the type follows from the weights. An inner optimizer with
  /// a guard turns this one's on.
  AllReduceOptions exchange = {};
  /// Until steps have had so many samples, every rank trains on the whole batch by itself.
  std::int64_t distribute_after_samples = 0;
  /// So many exchanges, the first, are exact whatever the codec.
  std::int64_t exact_steps = 0;
  /// Multiplies the residuals after each exchange through the codec. From 0.01 to 1.
  double residual_decay = 1;
  /// Whether a step applies the gradients of the step before, while its own travel.
  bool asynchronous = false;
};

}  // namespace fusedstep
