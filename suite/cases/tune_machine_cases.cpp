#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/cases/machine_tuner.hpp>
#include <fusedstep/suite/cases/tune_machine_cases.hpp>
#include <fusedstep/suite/parse_number.hpp>

namespace fusedstep::suite {
namespace {

OptionTable trial_counts_table(TrialCounts& counts) {
  return {{"rounds", as_count(&counts.rounds), "Trials of each value in the search"},
          {"pairs", as_count(&counts.pairs),
           "Fresh trials of the defaults and of the winner that confirm it, at least 10"}};
}

/// Validates the benchmark in `options.work`, and makes the case tune the knobs of `part` on it.
template <class Options>
Validated<Options> validate_tuner(Options options, const char* part, const JobFacts& job) {
  const auto count = [](const char* name, std::int64_t value, int least) {
    return static_cast<int>(parse_count(std::to_string(value), name, least, 1000));
  };
  const tune::SettingsOptions search{.rounds = count("rounds", options.trials.rounds, 1),
                                     .pairs = count("pairs", options.trials.pairs, 10)};
  if (job.device == "mixed")
    results::bad_input("a profile is for one kind of device, but these ranks have several");
  auto work = validate(options.work, job);

  const TunedBenchmark benchmark{.part = part,
                                 .untuned = work.definition,
                                 .define = [given = options.work](const JobFacts& tuned) {
                                   return validate(given, tuned).definition;
                                 }};
  work.definition.allocate = {};
  work.definition.perform = [benchmark, search](const Job& running, const RunOptions& run,
                                                results::CaseResult& result) {
    return tune_machine(running, benchmark, search, run, result);
  };
  options.work = std::move(work.options);
  return {std::move(options), std::move(work.definition)};
}

}  // namespace

OptionTable option_table(TuneKernelOptions& options) {
  return join_tables({option_table(options.work), trial_counts_table(options.trials)});
}

Validated<TuneKernelOptions> validate(TuneKernelOptions options, const JobFacts& job) {
  return validate_tuner(std::move(options), "kernel", job);
}

OptionTable option_table(TuneCommOptions& options) {
  return join_tables(
      {option_table(options.work, InId::unless_default), trial_counts_table(options.trials)});
}

Validated<TuneCommOptions> validate(TuneCommOptions options, const JobFacts& job) {
  if (options.work.exchange.codec == "native")
    results::bad_input("the codec native is the library's own, and has none of our knobs");
  return validate_tuner(std::move(options), "comm", job);
}

}  // namespace fusedstep::suite
