#include <fmt/core.h>

#include <fusedstep/suite/cases/runner.hpp>
#include <fusedstep/suite/cases/tune_training_cases.hpp>
#include <fusedstep/suite/train/checked_training.hpp>
#include <fusedstep/suite/train/searches.hpp>

namespace fusedstep::suite {
namespace {

using results::CaseResult;

/// Returns the rows of a training, with `steps_help` for the help of `steps`.
OptionTable trial_table(TrainingOptions& options, std::string steps_help) {
  OptionTable table = option_table(options);
  find_option(table, "steps").help = std::move(steps_help);
  return table;
}

/// Validates the training of a search's trials. The canonical options have no schedule, and have
/// `steps` only if it was given, since the search has chosen the rest.
ValidatedTraining validate_trial(const TrainingOptions& given, std::int64_t steps,
                                 const JobFacts& job) {
  // The options that a trial ignores must be valid too. This also keeps the inputs in the cache.
  const ValidatedTraining as_given = validate_training(given, job);
  ValidatedTraining trial = validate_training(trial_training(given, steps), job);
  trial.options.schedule.reset();
  trial.options.steps = given.steps;
  return trial;
}

void add_step_time(CaseResult& result) {
  result.metrics["time"] = {results::median(result.samples), "s", "lower"};
}

}  // namespace

OptionTable option_table(TuneLrOptions& options) {
  const Option mode{"mode", as_words(&options.mode),
                    "How the rate rises: exponential (default) or linear"};
  return join_tables({{mode},
                      option_table(options.search),
                      trial_table(options.training, fmt::format("Of the search (default {})",
                                                                tune::RateOptions().steps))});
}

Validated<TuneLrOptions> validate(TuneLrOptions options, const JobFacts& job) {
  Searches searches;
  searches.add_rate(options.search, options.training.steps);
  if (options.mode) searches.set_modes(*options.mode);
  const tune::RateOptions rate = searches.rate.value();
  ValidatedTraining trial = validate_trial(options.training, rate.steps, job);

  trial.definition.bytes_needed = [recipe = trial.recipe](const Job& running) {
    return least_training_bytes(running, recipe, false);
  };
  trial.definition.perform = [recipe = trial.recipe, rate](
                                 const Job& running, const RunOptions& run, CaseResult& result) {
    const CheckResult checked =
        check_first_steps(running, recipe, run.checks, std::nullopt, result);
    if (!checked.fault.empty()) return checked.fault;
    search_rate(running, recipe, rate, result);
    add_step_time(result);
    return std::string();
  };
  options.training = std::move(trial.options);
  return {std::move(options), std::move(trial.definition), std::move(trial.resolved)};
}

OptionTable option_table(TuneBatchOptions& options) {
  const Option mode{"mode", as_words(&options.mode),
                    "power (default) doubles the batch; binsearch then closes the gap"};
  return join_tables({{mode},
                      option_table(options.search),
                      trial_table(options.training, fmt::format("In each trial (default {})",
                                                                tune::BatchOptions().steps))});
}

Validated<TuneBatchOptions> validate(TuneBatchOptions options, const JobFacts& job) {
  Searches searches;
  searches.add_batch(options.search, options.training, options.training.steps);
  if (options.mode) searches.set_modes(*options.mode);
  ValidatedTraining trial = validate_trial(options.training, searches.batch.value().steps, job);
  // The batch size is this case's result, so the report has it only once it is found.
  trial.options.batch.reset();
  trial.resolved.erase("batch");
  // The check takes a fixed batch, so that the digest does not depend on the machine's memory.
  trial.recipe.batches.size = 2;

  trial.definition.bytes_needed = [recipe = trial.recipe](const Job& running) {
    return least_training_bytes(running, recipe, true);
  };
  trial.definition.perform = [recipe = trial.recipe, searches](
                                 const Job& running, const RunOptions& run, CaseResult& result) {
    result.params["batch"] =
        search_batch(running, recipe, searches.batch.value(), searches.memory_limit, result);
    add_step_time(result);
    const CheckResult checked =
        check_first_steps(running, recipe, run.checks, std::nullopt, result);
    result.digest = checked.digest;
    return checked.fault;
  };
  options.training = std::move(trial.options);
  return {std::move(options), std::move(trial.definition), std::move(trial.resolved)};
}

}  // namespace fusedstep::suite
