#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include <fusedstep/comm/workers.hpp>
#include <fusedstep/kernels/core/scalar.hpp>

namespace fusedstep::suite {

/// One worker's samples in a step: a run of its epoch's order.
struct WorkerSamples {
  int worker;
  std::int64_t first, count;
};

/// Which samples each step takes. An epoch's last batch may be short. Steps count from 0.
struct Batches {
  std::int64_t epoch_samples = 1, size = 1;

  std::int64_t in_epoch() const { return detail::ceil_div(epoch_samples, size); }
  std::int64_t epoch_of(std::int64_t step) const { return step / in_epoch(); }

  /// For `some` of all the `workers`, among whom the batch is split evenly and in order.
  std::vector<WorkerSamples> shares(std::int64_t step, WorkerRange some, int workers) const {
    const std::int64_t first = step % in_epoch() * size;
    const std::int64_t count = std::min(size, epoch_samples - first);
    const auto start = [&](int worker) { return detail::ceil_div(count * worker, workers); };
    std::vector<WorkerSamples> all;
    for (int worker = some.first; worker < some.first + some.count; ++worker)
      all.push_back({worker, first + start(worker), start(worker + 1) - start(worker)});
    return all;
  }
};

}  // namespace fusedstep::suite
