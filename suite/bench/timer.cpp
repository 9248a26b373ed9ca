#include <chrono>
#include <cmath>
#include <string>

#include <benchmark/benchmark.h>

#include <fusedstep/suite/bench/timer.hpp>

namespace fusedstep::suite {
namespace {

constexpr double sample_seconds = 0.02;

/// The slowest rank's time for `iterations` operations, started together.
double time_batch(const Job& job, const Contender& contender, std::int64_t iterations) {
  job.executor().fence();
  job.ranks().max(0);
  const auto start = std::chrono::steady_clock::now();
  for (std::int64_t i = 0; i < iterations; ++i) contender.run();
  job.executor().fence();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return job.ranks().max(elapsed.count());
}

/// All ranks see the same times, and so arrive at the same count.
std::int64_t choose_iterations(const Job& job, const Contender& contender) {
  for (std::int64_t trial = 1;; trial *= 4) {
    const double seconds = time_batch(job, contender, trial);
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
                                               const std::vector<Contender>& contenders,
                                               const TimingOptions& options) {
  std::vector<std::int64_t> iterations;
  for (const Contender& contender : contenders) {
    time_batch(job, contender, options.warmups);
    iterations.push_back(options.iterations > 0 ? options.iterations
                                                : choose_iterations(job, contender));
  }

  pin_settings();
  benchmark::ClearRegisteredBenchmarks();
  const std::size_t turns = options.samples * contenders.size();
  for (std::size_t turn = 0; turn < turns; ++turn) {
    const Contender& contender = contenders[turn % contenders.size()];
    const std::int64_t batch = iterations[turn % contenders.size()];
    const auto sample = [&job, &contender, batch](benchmark::State& state) {
      while (state.KeepRunningBatch(batch))
        state.SetIterationTime(time_batch(job, contender, batch));
    };
    benchmark::RegisterBenchmark(contender.name.c_str(), sample)
        ->Iterations(batch)
        ->UseManualTime();
  }
  Collector collector;
  benchmark::RunSpecifiedBenchmarks(&collector);
  benchmark::ClearRegisteredBenchmarks();

  std::vector<std::vector<double>> samples(contenders.size());
  for (std::size_t turn = 0; turn < turns; ++turn) {
    samples[turn % contenders.size()].push_back(collector.seconds.at(turn));
  }
  return samples;
}

}  // namespace fusedstep::suite
