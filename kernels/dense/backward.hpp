#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include <fusedstep/kernels/core/executor.hpp>
#include <fusedstep/kernels/core/tensor.hpp>

// The backward passes of all models take these arguments.
namespace fusedstep::detail {

/// One worker's shard of the samples in a backward pass, and where its gradients go.
struct WorkerShard {
  int worker = 0;
  /// The worker's samples are a consecutive range of those in the pass.
  std::int64_t first_sample = 0, samples = 0;
  /// An f32 tensor for each parameter, which receives the sum of the samples' gradients. A worker
  /// without samples leaves these tensors as they are.
  std::span<const Tensor> gradients = {};
};

/// Callbacks with which a caller communicates while a model computes. Each may be empty, and none
/// changes a bit of the result.
struct ComputeHooks {
  /// A model calls this once the kernels that write `count` parameters' gradients, from `first` on,
  /// have been launched for all workers. The calls go from the last parameter to the first, and
  /// name each once.
  std::function<void(std::size_t first, std::size_t count)> gradients_ready = {};
  /// A model calls this after each long kernel, since MPI moves messages only inside its own calls.
  std::function<void()> progress = {};
  /// Whether a CPU cuts its kernels into launches of about half a millisecond, so that `progress`
  /// is called often enough to keep a network busy.
  bool short_launches = false;
};

/// Returns the number of CPU threads that a launch can use. A short launch has work for each.
inline std::int64_t threads_in_launch(const Executor& executor) {
  const std::int64_t limit = executor.tuning().threads;
  return limit > 0 ? std::min<std::int64_t>(limit, executor.concurrency()) : executor.concurrency();
}

}  // namespace fusedstep::detail
