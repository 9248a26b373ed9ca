#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include <fusedstep/comm/workers.hpp>
#include <fusedstep/kernels/core/scalar.hpp>

namespace fusedstep::suite {

/// One worker's shard of a batch: `count` consecutive samples of the epoch's shuffled order.
struct BatchShard {
  int worker;
  std::int64_t first, count;
};

/// Says which samples each step takes. Steps count from 0, and an epoch's last batch may be short.
struct Batches {
  std::int64_t epoch_samples = 1;
  std::int64_t size = 1;  ///< The samples in a full batch, of all workers together.

  /// Returns the number of steps in an epoch.
  std::int64_t steps_per_epoch() const { return detail::ceil_div(epoch_samples, size); }
  std::int64_t epoch_of(std::int64_t step) const { return step / steps_per_epoch(); }

  /// Splits a step's batch evenly and in order among `workers` workers, and returns the shards of
  /// those in `wanted`. For example, 10 samples give 4 workers 3, 2, 3 and 2.
  std::vector<BatchShard> shards(std::int64_t step, WorkerRange wanted, int workers) const {
    const std::int64_t first = step % steps_per_epoch() * size;
    const std::int64_t count = std::min(size, epoch_samples - first);
    const auto start = [&](int worker) { return detail::ceil_div(count * worker, workers); };
    std::vector<BatchShard> all;
    all.reserve(wanted.count);
    for (int worker = wanted.first; worker < wanted.first + wanted.count; ++worker) {
      all.push_back({.worker = worker,
                     .first = first + start(worker),
                     .count = start(worker + 1) - start(worker)});
    }
    return all;
  }
};

}  // namespace fusedstep::suite
