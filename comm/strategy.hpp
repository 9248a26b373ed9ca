#pragma once

#include <cstdint>
#include <optional>

#include <fusedstep/comm/options.hpp>

namespace fusedstep {

/// Says how a `DistributedOptimizer` exchanges gradients. It must be the same on all ranks.
struct Strategy {
  /// The options of the all-reduce, such as its codec and the number of logical workers. Its
  /// reduction is always a mean, and its type is `exchange_type`. If the inner optimizer has a
  /// guard, the all-reduce gets one too.
  AllReduceOptions exchange = {};
  /// Until the steps have had this many samples, every rank trains on the whole batch by itself.
  std::int64_t distribute_after_samples = 0;
  /// The first `exact_steps` exchanges are not compressed.
  std::int64_t exact_steps = 0;
  /// The residuals of error feedback are multiplied by this after each compressed exchange. It must
  /// be from 0.01 to 1.
  double residual_decay = 1;
  /// If set, each step applies the gradients of the step before, while its own travel.
  bool asynchronous = false;
  /// The type in which gradients are averaged. By default it is `f64` if all weights are, and
  /// otherwise `f32`. Setting `f32` halves the traffic of `f64` weights.
  std::optional<DataType> exchange_type = {};
};

}  // namespace fusedstep
