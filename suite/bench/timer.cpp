#include <chrono>
#include <cmath>
#include <optional>
#include <string>

#include <benchmark/benchmark.h>

#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/limits/traffic.hpp>
#include <fusedstep/suite/bench/timer.hpp>

namespace fusedstep::suite {
namespace {

constexpr double sample_seconds = 0.02;

/// Times operations as suits the job's devices.
class BatchClock {
 public:
  explicit BatchClock(const Job& job) : job_(job) {
    if (job.all_on_host()) return;
    job.ranks().run_or_fail_all([&] {
      const Executor& executor = job.executor();
      if (executor.on_host()) return;
      filler_ = Buffer(executor, "cache filler", 4 * detail::cache_bytes(executor));
      const detail::Traffic reading{
          {{filler_.as<float>(), static_cast<std::size_t>(filler_.bytes() / 4)},
           detail::Stream::Use::read}};
      flush_.emplace(executor, std::span(&reading, 1));
    });
  }

  /// The slowest rank's time for `iterations` operations. With a GPU in the job each is timed by
  /// itself, after that has read enough to empty its cache.
  double time(const TimedOp& contender, std::int64_t iterations) {
    if (job_.all_on_host()) return time_together(contender, iterations);
    double seconds = 0;
    for (std::int64_t i = 0; i < iterations; ++i) {
      if (flush_) flush_->run();
      seconds += time_together(contender, 1);
    }
    return seconds;
  }

 private:
  double time_together(const TimedOp& contender, std::int64_t iterations) const {
    job_.executor().fence();
    job_.ranks().max(0);
    const auto start = std::chrono::steady_clock::now();
    for (std::int64_t i = 0; i < iterations; ++i) contender.run();
    job_.executor().fence();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    return job_.ranks().max(elapsed.count());
  }

  const Job& job_;
  Buffer filler_;
  std::optional<detail::TrafficLoop> flush_;
};

/// All ranks see the same times, and so arrive at the same count.
std::int64_t choose_iterations(BatchClock& clock, const TimedOp& contender) {
  for (std::int64_t trial = 1;; trial *= 4) {
    const double seconds = clock.time(contender, trial);
    if (seconds < sample_seconds / 8) continue;
    return static_cast<std::int64_t>(
        std::ceil(sample_seconds / seconds * static_cast<double>(trial)));
  }
}

/// Keeps the time per operation of each run, in order.
class Collector final : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      seconds.push_back(run.real_accumulated_time / static_cast<double>(run.iterations));
    }
  }

  std::vector<double> seconds;
};

/// Google Benchmark also takes settings from the environment, which could make ranks part ways,
/// or have it exit.
void pin_settings() {
  static std::vector<std::string> settings{"fusedstep",
                                           "--benchmark_enable_random_interleaving=false",
                                           "--benchmark_filter=.",
                                           "--benchmark_list_tests=false",
                                           "--benchmark_out=",
                                           "--benchmark_repetitions=1",
                                           "--benchmark_min_warmup_time=0",
                                           "--benchmark_perf_counters=",
                                           "--benchmark_format=console",
                                           "--benchmark_out_format=json",
                                           "--benchmark_time_unit=s",
                                           "--benchmark_color=false"};
  std::vector<char*> arguments;
  arguments.reserve(settings.size());
  for (std::string& setting : settings) arguments.push_back(setting.data());
  auto count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, arguments.data());
}

}  // namespace

std::vector<std::vector<double>> time_in_turns(const Job& job,
                                               const std::vector<TimedOp>& contenders,
                                               const TimingOptions& options) {
  BatchClock clock(job);
  std::vector<std::int64_t> iterations;
  for (const TimedOp& contender : contenders) {
    clock.time(contender, options.warmups);
    iterations.push_back(options.iterations > 0 ? options.iterations
                                                : choose_iterations(clock, contender));
  }

  pin_settings();
  benchmark::ClearRegisteredBenchmarks();
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    const TimedOp& contender = contenders[i];
    const std::int64_t batch = iterations[i];
    const auto sample = [&clock, &contender, batch](benchmark::State& state) {
      while (state.KeepRunningBatch(batch)) state.SetIterationTime(clock.time(contender, batch));
    };
    benchmark::RegisterBenchmark(contender.name.c_str(), sample)
        ->Iterations(batch)
        ->UseManualTime();
  }
  // One round at a time, since Google Benchmark's own work grows with the square of its benchmarks.
  std::vector<std::vector<double>> samples(contenders.size());
  for (int round = 0; round < options.samples; ++round) {
    Collector collector;
    benchmark::RunSpecifiedBenchmarks(&collector);
    for (std::size_t i = 0; i < contenders.size(); ++i)
      samples[i].push_back(collector.seconds.at(i));
  }
  benchmark::ClearRegisteredBenchmarks();
  return samples;
}

}  // namespace fusedstep::suite
