#include <utility>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/searches.hpp>
#include <fusedstep/suite/cases/runner.hpp>
#include <fusedstep/suite/cases/train_case.hpp>
#include <fusedstep/suite/job/memory.hpp>
#include <fusedstep/suite/parse_number.hpp>
#include <fusedstep/suite/train/checked_training.hpp>
#include <fusedstep/suite/train/searches.hpp>
#include <fusedstep/suite/train/training.hpp>

namespace fusedstep::suite {
namespace {

using results::bad_input;
using results::CaseResult;

/// Returns the texts of the options that a checkpoint stores as its recipe.
std::map<std::string, std::string> recipe_options(TrainOptions options) {
  std::map<std::string, std::string> texts;
  for (const Option& option : option_table(options)) {
    const std::optional<OptionValue> value = option.field.get();
    if (value && !is_launch_option(option.name)) texts[option.name] = text_of(*value);
  }
  return texts;
}

/// Refuses any option of a search that the flag `needed` has not asked for.
void require_unset(const OptionTable& table, const char* needed) {
  for (const Option& option : table) {
    if (option.field.get()) bad_input("{} needs {}", option.name, needed);
  }
}

Searches validate_searches(TrainOptions& options) {
  const bool for_rate = options.auto_lr.value_or(false);
  const bool for_batch = options.auto_batch.value_or(false);
  if (!for_rate) {
    options.auto_lr.reset();
    require_unset(option_table(options.rate_search), "auto_lr");
  }
  if (!for_batch) {
    options.auto_batch.reset();
    require_unset(option_table(options.batch_search), "auto_batch");
  }
  if (!for_rate && options.search_steps) bad_input("search_steps needs auto_lr");
  if (!for_rate && !for_batch && options.mode) bad_input("mode needs auto_lr or auto_batch");

  Searches searches;
  if (for_rate) searches.add_rate(options.rate_search, options.search_steps);
  if (for_batch) searches.add_batch(options.batch_search, options.training, std::nullopt);
  if (options.mode) searches.set_modes(*options.mode);
  return searches;
}

/// Collective. Validates a training within a running job. If it is bad on any rank, all ranks
/// throw.
ValidatedTraining validate_on_all_ranks(const Job& job, const TrainingOptions& options) {
  ValidatedTraining valid{.options = {}};
  job.ranks().run_or_fail_all([&] { valid = validate_training(options, facts_of(job)); });
  return valid;
}

/// Collective. Refuses a checkpoint's batch size that does not fit in memory. A search may have
/// found it on ranks that had more.
void require_saved_batch_fits(const Job& job, const TrainRecipe& recipe,
                              std::optional<double> memory_limit) {
  const std::string shortage =
      MemoryBudget(job, memory_limit).shortage(Trainer::bytes_needed(job.ranks(), recipe));
  if (shortage.empty()) return;
  throw SharedFailure(
      ExitCode::bad_input,
      fmt::format("the checkpoint's batch of {} is too large: {}", recipe.batches.size, shortage));
}

/// Collective. Runs the searches, and returns the recipe with what they have found. The batch size
/// comes first, since the best rate depends on it. A resumed training repeats no search, but keeps
/// the values of its checkpoint.
TrainRecipe recipe_after_searches(const Job& job, TrainingOptions options, const Searches& searches,
                                  const SavedSettings& saved, CaseResult& result) {
  const Ranks& ranks = job.ranks();
  const auto trial = [&](std::int64_t steps) {
    return validate_on_all_ranks(job, trial_training(options, steps)).recipe;
  };
  if (searches.batch && saved.batch) {
    ranks.run_or_fail_all([&] {
      options.batch =
          static_cast<std::int64_t>(parse_count(*saved.batch, "the checkpoint", 0, INT64_MAX));
    });
    ranks.print_from_root("keeping the checkpoint's batch, " + *saved.batch);
  } else if (searches.batch) {
    options.batch = search_batch(job, trial(searches.batch->steps), *searches.batch,
                                 searches.memory_limit, result);
  }
  std::optional<double>& lr = options.update.rule.lr;
  if (searches.rate && saved.lr) {
    ranks.run_or_fail_all([&] { lr = parse_real(*saved.lr, "the checkpoint"); });
    ranks.print_from_root("keeping the checkpoint's lr, " + *saved.lr);
  } else if (searches.rate) {
    if (const auto found = search_rate(job, trial(searches.rate->steps), *searches.rate, result))
      lr = found;
  }
  for (const std::string& sentence : results::describe_searches(result))
    ranks.print_from_root(sentence);
  result.samples.clear();

  ValidatedTraining tuned = validate_on_all_ranks(job, options);
  for (const auto& param :
       report_params(option_table(tuned.options), tuned.resolved, tuned.definition, facts_of(job)))
    result.params[param.key()] = param.value();
  TrainRecipe& recipe = tuned.recipe;
  if (searches.batch && saved.batch) require_saved_batch_fits(job, recipe, searches.memory_limit);
  recipe.found_lr = searches.rate.has_value();
  recipe.found_batch = searches.batch.has_value();
  if (recipe.found_lr) result.metrics["lr"] = {recipe.schedule.lr, "1", "higher"};
  if (recipe.found_batch)
    result.metrics["batch"] = {static_cast<double>(recipe.batches.size), "1", "higher"};
  return recipe;
}

/// Collective. Checks the first steps against the reference, and then runs the whole training.
/// Returns what is wrong with the result, or an empty string.
std::string check_and_train(const Job& job, const TrainRecipe& recipe,
                            std::optional<double> memory_limit, const RunOptions& run,
                            CaseResult& result) {
  const TraceOptions& tracing = run.tracing;
  if (tracing.fault_step > recipe.steps)
    throw SharedFailure(ExitCode::bad_input,
                        fmt::format("--fault-step is after the last step, {}", recipe.steps));
  const CheckResult checked =
      check_first_steps(job, recipe, tracing.fault_step ? 0 : run.checks, memory_limit, result);
  if (!checked.fault.empty()) return checked.fault;
  return train(job, recipe, tracing, run.checkpoints, run.weights, result);
}

}  // namespace

bool is_launch_option(std::string_view name) {
  return name == "transport" || name == "speeds" || name == "slow_rank" || name == "slowdown";
}

OptionTable option_table(TrainOptions& options) {
  const OptionTable searches{
      {"auto_lr", as_flag(&options.auto_lr), "First search for the rate, as tune lr does"},
      {"auto_batch", as_flag(&options.auto_batch),
       "First search for the largest batch, as tune batch does"},
      {"mode", as_words(&options.mode), "Of the searches, such as linear,binsearch"},
      {"search_steps", as_count(&options.search_steps),
       fmt::format("Of the search for the rate (default {})", tune::RateOptions().steps)}};
  return join_tables({option_table(options.training), searches, option_table(options.rate_search),
                      option_table(options.batch_search)});
}

Validated<TrainOptions> validate(TrainOptions options, const JobFacts& job) {
  options.training.input_path = job.resumed.input_path;
  const Searches searches = validate_searches(options);
  ValidatedTraining valid = validate_training(options.training, job);

  valid.definition.bytes_needed = [recipe = valid.recipe, searches](const Job& running) {
    return least_training_bytes(running, recipe, searches.batch.has_value());
  };
  const TrainingOptions given = std::exchange(options.training, std::move(valid.options));
  valid.definition.perform = [recipe = valid.recipe, given, searches, saved = job.resumed,
                              texts = recipe_options(options)](
                                 const Job& running, const RunOptions& run, CaseResult& result) {
    const bool has_searches = searches.rate || searches.batch;
    TrainRecipe chosen =
        has_searches ? recipe_after_searches(running, given, searches, saved, result) : recipe;
    chosen.options = texts;
    return check_and_train(running, chosen, searches.memory_limit, run, result);
  };
  return {std::move(options), std::move(valid.definition), std::move(valid.resolved)};
}

}  // namespace fusedstep::suite
