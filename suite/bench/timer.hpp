#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include <fusedstep/kernels/core/buffer.hpp>
#include <fusedstep/suite/bench/workload.hpp>
#include <fusedstep/suite/job/job.hpp>

namespace fusedstep::detail {
class TrafficLoop;
}

namespace fusedstep::suite {

struct TimingOptions {
  int samples = 9;
  /// The operations in one sample, or 0 for as many as take about 20 ms.
  std::int64_t iterations = 0;
  /// The operations that run before the first sample.
  std::int64_t warmups = 1;
  /// Whether a GPU, like a CPU, runs a whole batch between two fences. Otherwise each operation is
  /// timed by itself, after the GPU's cache has been flushed.
  bool back_to_back = false;

  /// Returns these options as they apply to all operations of a workload.
  TimingOptions for_workload(const Workload& workload) const {
    TimingOptions applied = *this;
    applied.back_to_back = workload.is_timed_back_to_back();
    return applied;
  }
};

/// Times batches of operations on all ranks together. Every function that runs an operation is
/// collective, and all ranks get the same times.
class BatchTimer {
 public:
  /// Warms each operation up, and chooses how often it runs in a batch.
  BatchTimer(const Job& job, std::vector<TimedOp> ops, const TimingOptions& options);
  ~BatchTimer();
  BatchTimer(const BatchTimer&) = delete;
  BatchTimer& operator=(const BatchTimer&) = delete;

  /// Returns how often an operation runs in a batch. It is the same on all ranks.
  std::int64_t iterations(std::size_t op) const { return iterations_[op]; }
  /// Runs one batch of an operation, and returns the slowest rank's seconds for the whole batch.
  double time_batch(std::size_t op) { return time(ops_[op], iterations_[op]); }
  /// Runs one batch of an operation, and returns the slowest rank's seconds for each iteration.
  double sample(std::size_t op) { return time_batch(op) / static_cast<double>(iterations_[op]); }

 private:
  /// Returns the slowest rank's seconds for all iterations.
  double time(const TimedOp& op, std::int64_t iterations);
  double time_back_to_back(const TimedOp& op, std::int64_t iterations) const;
  std::int64_t choose_iterations(const TimedOp& op);

  const Job& job_;
  std::vector<TimedOp> ops_;
  bool back_to_back_;
  std::vector<std::int64_t> iterations_;
  Buffer cache_filler_;
  std::unique_ptr<detail::TrafficLoop> flush_cache_;
};

/// Collective. Returns the median time of an operation over `options.samples` batches.
double median_time(const Job& job, const TimedOp& op, const TimingOptions& options);

/// Returns this rank's seconds for `work` and for the kernels that it launches.
double seconds_of(const Executor& executor, const std::function<void()>& work);

}  // namespace fusedstep::suite
