#include <algorithm>
#include <chrono>
#include <cmath>

#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/limits/traffic.hpp>
#include <fusedstep/suite/bench/timer.hpp>

namespace fusedstep::suite {

BatchTimer::BatchTimer(const Job& job, std::vector<TimedOp> ops, const TimingOptions& options)
    : job_(job), ops_(std::move(ops)), back_to_back_(job.all_on_host() || options.back_to_back) {
  job.ranks().run_or_fail_all([&] {
    const Executor& executor = job.executor();
    if (executor.on_host() || back_to_back_) return;
    cache_filler_ = Buffer(executor, "cache filler", 4 * detail::cache_bytes(executor));
    const Tensor words(cache_filler_.as<float>(), cache_filler_.bytes() / 4);
    const detail::Traffic reading{{words, detail::Stream::Use::read}};
    flush_cache_ = std::make_unique<detail::TrafficLoop>(executor, std::span(&reading, 1));
  });
  iterations_.reserve(ops_.size());
  for (const TimedOp& op : ops_) {
    time(op, options.warmups);
    iterations_.push_back(options.iterations > 0 ? options.iterations : choose_iterations(op));
  }
}

BatchTimer::~BatchTimer() = default;

double BatchTimer::time(const TimedOp& op, std::int64_t iterations) {
  if (back_to_back_) return time_back_to_back(op, iterations);
  double seconds = 0;
  for (std::int64_t i = 0; i < iterations; ++i) {
    if (flush_cache_) flush_cache_->run();
    seconds += time_back_to_back(op, 1);
  }
  return seconds;
}

double BatchTimer::time_back_to_back(const TimedOp& op, std::int64_t iterations) const {
  const std::function<void()> batch = [&] {
    for (std::int64_t i = 0; i < iterations; ++i) op.run();
  };
  job_.executor().fence();
  job_.ranks().max(0);  // A barrier.
  return job_.ranks().max(seconds_of(job_.executor(), batch));
}

// All ranks see the same times, and so arrive at the same count.
std::int64_t BatchTimer::choose_iterations(const TimedOp& op) {
  constexpr double batch_seconds = 0.02;
  for (std::int64_t trial = 1;; trial *= 4) {
    const double seconds = time(op, trial);
    if (seconds < batch_seconds / 8) continue;
    return static_cast<std::int64_t>(
        std::ceil(batch_seconds / seconds * static_cast<double>(trial)));
  }
}

double median_time(const Job& job, const TimedOp& op, const TimingOptions& options) {
  BatchTimer timer(job, {op}, options);
  std::vector<double> samples(options.samples);
  std::ranges::generate(samples, [&] { return timer.sample(0); });
  return results::median(samples);
}

double seconds_of(const Executor& executor, const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  executor.fence();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace fusedstep::suite
