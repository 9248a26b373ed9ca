#include <algorithm>
#include <memory>
#include <sstream>

#include <benchmark/benchmark.h>
#include <re2/re2.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/redact.hpp>
#include <fusedstep/results/text_format.hpp>
#include <fusedstep/suite/cases/case_run.hpp>
#include <fusedstep/suite/cases/google_benchmark.hpp>

namespace fusedstep::suite {
namespace {

/// Forgets all benchmarks and sets Google Benchmark's flags. The flags default to environment
/// variables, which could make the ranks run different things.
void reset_google_benchmark(bool only_list) {
  static std::string program = "fusedstep";  // Google Benchmark keeps a pointer to this.
  std::vector<std::string> flags{
      only_list ? "--benchmark_list_tests=true" : "--benchmark_list_tests=false",
      "--benchmark_enable_random_interleaving=false",
      "--benchmark_report_aggregates_only=false",
      "--benchmark_display_aggregates_only=false",
      "--benchmark_min_warmup_time=0",
      "--benchmark_perf_counters=",
      "--benchmark_out=",
      "--benchmark_format=console",
      "--benchmark_out_format=json",
      "--benchmark_time_unit=ns",
      "--benchmark_color=false",
      "--v=0"};
  std::vector<char*> arguments{program.data()};
  arguments.reserve(1 + flags.size());
  for (std::string& flag : flags) arguments.push_back(flag.data());
  auto count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, arguments.data());
  benchmark::ClearRegisteredBenchmarks();
}

/// Google Benchmark matches with `std::regex`, which overflows the stack on a large pattern. RE2
/// measures one safely.
void require_small_pattern(const std::string& filter) {
  const RE2 regex(filter.starts_with('-') ? filter.substr(1) : filter, RE2::Quiet);
  if (!regex.ok()) {
    results::bad_input("--benchmark_filter: '{:.200}' is not a regular expression ({:.200})",
                       filter, regex.error());
  }
  if (filter.size() > 2000 || regex.ProgramSize() > 5000)
    results::bad_input("--benchmark_filter: '{:.200}' is too large; --filter takes any size",
                       filter);
}

/// Runs each repetition of the cases' benchmarks, and receives Google Benchmark's reports of them.
/// One case is allocated at a time, from its first repetition until Google Benchmark reports its
/// samples.
class CaseReporter final : public benchmark::BenchmarkReporter {
 public:
  /// If `json` is given, it gets the runs of each case that has a time.
  CaseReporter(const Job& job, const std::vector<const Case*>& cases, const RunOptions& options,
               const CaseListener& listener, benchmark::JSONReporter* json)
      : job_(job), cases_(cases), options_(options), listener_(listener), json_(json) {}

  void run_repetition(std::size_t index, benchmark::State& state) {
    if (!current_) {
      listener_.on_start(index);
      current_ = std::make_unique<CaseRun>(job_, *cases_[index], options_);
    }
    // The whole batch is one call, whose length the ranks have agreed on.
    while (state.KeepRunningBatch(current_->iterations()))
      state.SetIterationTime(current_->time_batch());
    for (const auto& [name, seconds] : current_->time_interleaved_ops())
      state.counters[name] = seconds;
  }

  bool ReportContext(const Context& /*context*/) override { return true; }

  /// Google Benchmark calls this with all repetitions of a case, and then again with their
  /// aggregates, such as the mean.
  void ReportRuns(const std::vector<Run>& runs) override {
    const auto index = static_cast<std::size_t>(runs.front().family_index);
    if (runs.front().run_type == Run::RT_Iteration) {
      results::CaseResult result = current_->finish(samples_of(runs));
      current_.reset();
      // A training that was resumed at its end may have NaN for its time, which JSON cannot hold.
      has_time_ = result.status == results::Status::ok && result.metric("time").value_or(0) > 0;
      listener_.on_result(index, std::move(result));
    }
    if (json_ != nullptr && has_time_) json_->ReportRuns(for_json(runs, *cases_[index]));
  }

 private:
  static CaseSamples samples_of(const std::vector<Run>& runs) {
    CaseSamples samples;
    samples.own.reserve(runs.size());
    for (const Run& run : runs) {
      samples.own.push_back(run.real_accumulated_time / static_cast<double>(run.iterations));
      for (const auto& [name, seconds] : run.counters)
        samples.interleaved_ops[name].push_back(seconds);
    }
    return samples;
  }

  /// Drops suffixes such as "/repeats:9" from the names, so that compare.py matches cases by id.
  static std::vector<Run> for_json(std::vector<Run> runs, const Case& definition) {
    for (Run& run : runs) {
      run.run_name = {};
      run.run_name.function_name = definition.id;
      // A case that times itself has run outside the loop, where no CPU time is measured.
      if (definition.perform) run.cpu_accumulated_time = run.real_accumulated_time;
    }
    return runs;
  }

  const Job& job_;
  const std::vector<const Case*>& cases_;
  const RunOptions& options_;
  const CaseListener& listener_;
  benchmark::JSONReporter* json_;
  std::unique_ptr<CaseRun> current_;
  bool has_time_ = false;  ///< Whether the case that was reported last is right and was timed.
};

/// Names the flags of any planted fault or slowdown in the context of Google Benchmark's JSON.
void add_planted_context(const Job& job, const std::vector<const Case*>& cases,
                         const RunOptions& options) {
  std::vector<std::string> flags;
  if (job.options().faulty_rank) flags.emplace_back("--plant-fault");
  if (options.slowdown.share > 0) flags.emplace_back("--plant-slowdown");
  if (std::ranges::any_of(cases, [](const Case* one) { return one->params.contains("slow_rank"); }))
    flags.emplace_back("--slow-rank");
  if (!flags.empty())
    benchmark::AddCustomContext("planted", "made with " + results::join_truncated(flags));
}

}  // namespace

void apply_benchmark_filter(std::vector<Case>& cases, const std::string& filter) {
  if (filter.empty()) return;
  require_small_pattern(filter);
  reset_google_benchmark(true);
  for (const Case& definition : cases)
    benchmark::RegisterBenchmark(definition.id.c_str(), [](benchmark::State& /*state*/) {});

  std::ostringstream listed;
  std::ostringstream errors;
  benchmark::ConsoleReporter reporter;
  reporter.SetOutputStream(&listed);
  reporter.SetErrorStream(&errors);
  if (benchmark::RunSpecifiedBenchmarks(&reporter, results::without_home(filter)) == 0) {
    const std::string error = errors.str();
    results::bad_input("--benchmark_filter: {:.300}", error.substr(0, error.find('\n')));
  }

  // The list has a line for each selected case, in order.
  const std::string lines = listed.str();
  std::string_view unread = lines;
  std::vector<Case> selected;
  for (Case& definition : cases) {
    if (!unread.starts_with(definition.id + '\n')) continue;
    unread.remove_prefix(definition.id.size() + 1);
    selected.push_back(std::move(definition));
  }
  cases = std::move(selected);
}

std::string benchmark_cases(const Job& job, const std::vector<const Case*>& cases,
                            const RunOptions& options, const CaseListener& listener) {
  reset_google_benchmark(false);
  const bool writes_json = !options.benchmark_out.empty();
  std::ostringstream text;
  benchmark::JSONReporter json;
  json.SetOutputStream(&text);
  CaseReporter reporter(job, cases, options, listener, writes_json ? &json : nullptr);

  for (std::size_t i = 0; i < cases.size(); ++i) {
    const bool runs_once = cases[i]->perform || !cases[i]->skip_reason.empty();
    // With a fixed count, Google Benchmark does not search for one by this rank's own clock.
    benchmark::RegisterBenchmark(
        cases[i]->id.c_str(),
        [&reporter, i](benchmark::State& state) { reporter.run_repetition(i, state); })
        ->Iterations(1)
        ->Repetitions(runs_once ? 1 : options.timing.samples)
        ->UseManualTime();
  }
  if (writes_json) {
    add_planted_context(job, cases, options);
    json.ReportContext({});
  }
  // The filter "^" selects all cases. So does ".", but Google Benchmark then takes quadratic time.
  if (!cases.empty()) benchmark::RunSpecifiedBenchmarks(&reporter, "^");
  benchmark::ClearRegisteredBenchmarks();
  if (writes_json) json.Finalize();
  return text.str();
}

}  // namespace fusedstep::suite
