#include <fmt/format.h>

#include <fusedstep/results/searches.hpp>
#include <fusedstep/suite/bench/runner.hpp>
#include <fusedstep/suite/job/memory.hpp>
#include <fusedstep/suite/train/perform.hpp>
#include <fusedstep/suite/train/searches.hpp>
#include <fusedstep/suite/train/train_check.hpp>
#include <fusedstep/suite/train/trainer.hpp>
#include <fusedstep/suite/train/training.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;
using results::CaseResult;

/// The reference is slow, and a batch that a search has found may be the whole data set.
constexpr std::int64_t most_checked_of_found_batch = 1024;

double bytes_with_check(const Job& job, const TrainRecipe& recipe) {
  return Trainer::bytes_needed(job.ranks(), recipe) + check_bytes_needed(job, recipe);
}

/// With `searches_batch`, of the smallest batch.
double least_bytes(const Job& job, TrainRecipe recipe, bool searches_batch) {
  const double training = searches_batch ? 0 : Trainer::bytes_needed(job.ranks(), recipe);
  recipe.batches.size = 1;
  return std::max(training, bytes_with_check(job, recipe));
}

/// The check needs more memory than the training, so it halves the batch until it fits.
CheckResult check_first_steps(const Job& job, TrainRecipe recipe, int checks,
                              std::optional<double> memory_limit, CaseResult& result) {
  CheckResult checked;
  if (checks == 0) {
    result.details["checked"] = false;
    return checked;
  }
  const MemoryBudget budget(job, memory_limit);
  const std::int64_t whole = recipe.batches.size;
  std::int64_t& batch = recipe.batches.size;
  if (recipe.found_batch) batch = std::min(batch, most_checked_of_found_batch);
  while (batch > 1 && !budget.shortage(bytes_with_check(job, recipe)).empty()) batch /= 2;
  if (batch < whole) {
    result.details["checked_batch"] = batch;
    job.ranks().tell(fmt::format("the check takes a batch of {}, not {}", batch, whole));
  }
  for (int check = 0; check < checks && checked.fault.empty(); ++check)
    checked = check_training(job, recipe);
  release_freed_memory();
  result.details["wrong_values"] = checked.wrong_values;
  return checked;
}

/// Collective. Leaves `definition` with all that its settings came to.
TrainRecipe agreed_recipe(const Job& job, Case& definition) {
  TrainRecipe recipe;
  job.ranks().run_or_fail_all([&] { recipe = train_recipe(job, definition); });
  for (const auto& member : definition.settled) definition.params[member.key()] = member.value();
  return recipe;
}

TrainRecipe brief_recipe(const Job& job, const json::object& params, std::int64_t steps) {
  Case brief{.params = brief_training(params, steps)};
  return agreed_recipe(job, brief);
}

/// It was found for other ranks, perhaps.
void require_stored_batch_fits(const Job& job, const TrainRecipe& recipe,
                               std::optional<double> memory_limit) {
  const std::string shortage =
      MemoryBudget(job, memory_limit).shortage(Trainer::bytes_needed(job.ranks(), recipe));
  if (shortage.empty()) return;
  throw SharedFailure(
      ExitCode::bad_input,
      fmt::format("the checkpoint's batch of {} is too large: {}", recipe.batches.size, shortage));
}

/// The batch comes first, since the best rate depends on it. A checkpoint has the last word.
TrainRecipe tuned_recipe(const Job& job, json::object params, const SearchRequest& request,
                         const CheckpointPolicy* keeper, CaseResult& result) {
  const auto is_stored = [&](const char* key, Parameter::Type type) {
    const std::optional<std::string> text = keeper != nullptr ? keeper->stored(key) : std::nullopt;
    if (!text) return false;
    job.ranks().run_or_fail_all([&] {
      params[key] = read_parameter(type, results::Node(json::value(*text), "the checkpoint"));
    });
    job.ranks().tell(fmt::format("keeping the checkpoint's {}, {}", key, *text));
    return true;
  };
  if (request.batch && !is_stored("batch", Parameter::Type::count)) {
    params["batch"] = search_batch(job, brief_recipe(job, params, request.batch->steps),
                                   *request.batch, request.memory_limit, result);
  }
  if (request.rate && !is_stored("lr", Parameter::Type::real)) {
    if (const std::optional<double> lr =
            search_rate(job, brief_recipe(job, params, request.rate->steps), *request.rate, result))
      params["lr"] = *lr;
  }
  for (const std::string& sentence : results::describe_searches(result)) job.ranks().tell(sentence);
  result.samples.clear();

  Case tuned{.params = params};
  TrainRecipe recipe = agreed_recipe(job, tuned);
  for (const auto& member : tuned.params) result.params[member.key()] = member.value();
  if (request.batch && !result.details.contains("batch_search"))
    require_stored_batch_fits(job, recipe, request.memory_limit);
  recipe.found_lr = request.rate.has_value();
  recipe.found_batch = request.batch.has_value();
  if (recipe.found_lr) result.metrics["lr"] = {recipe.schedule.lr, "1", "higher"};
  if (recipe.found_batch)
    result.metrics["batch"] = {static_cast<double>(recipe.batches.size), "1", "higher"};
  return recipe;
}

std::string perform_training(const Job& job, const TrainRecipe& recipe,
                             std::optional<double> memory_limit, const RunOptions& options,
                             CaseResult& result) {
  const TraceOptions& tracing = options.tracing;
  if (tracing.fault_step > recipe.steps)
    throw SharedFailure(ExitCode::bad_input,
                        fmt::format("--fault-step is after the last step, {}", recipe.steps));
  const CheckResult checked =
      check_first_steps(job, recipe, tracing.fault_step ? 0 : options.checks, memory_limit, result);
  return checked.fault.empty() ? train(job, recipe, tracing, options.keeper, result)
                               : checked.fault;
}

/// Its id shows the search's settings, and not the schedule that it takes for them.
TrainRecipe search_recipe(const Job& job, Case& definition, std::int64_t steps) {
  Case as_given{.params = definition.params};
  const TrainRecipe checked = train_recipe(job, as_given);  // What is ignored must make sense too.
  const bool has_steps = definition.params.contains("steps");
  definition.params = brief_training(definition.params, steps);
  TrainRecipe recipe = train_recipe(job, definition);
  definition.params.erase("schedule");
  if (!has_steps) definition.params.erase("steps");
  return recipe;
}

void add_step_time(CaseResult& result) {
  result.metrics["time"] = {results::median(result.samples), "s", "lower"};
}

}  // namespace

void define_train(const Job& job, Case& definition) {
  json::object& params = definition.params;
  const auto wants = [&](const char* key) {
    if (params.contains(key) && params.at(key) == false) params.erase(key);
    return params.contains(key);
  };
  const bool for_rate = wants("auto_lr");
  const bool for_batch = wants("auto_batch");
  const SearchRequest request = read_searches(params, for_rate, for_batch, "search_steps");
  const json::object given = params;
  const TrainRecipe recipe = train_recipe(job, definition);
  definition.memory_bytes = least_bytes(job, recipe, for_batch);
  definition.perform = [&job, recipe, request, given](const RunOptions& options,
                                                      CaseResult& result) {
    const bool searches = request.rate || request.batch;
    return perform_training(
        job, searches ? tuned_recipe(job, given, request, options.keeper, result) : recipe,
        request.memory_limit, options, result);
  };
}

void define_rate_search(const Job& job, Case& definition) {
  const tune::RateOptions rate =
      read_searches(definition.params, true, false, "steps").rate.value();
  const TrainRecipe recipe = search_recipe(job, definition, rate.steps);
  definition.memory_bytes = least_bytes(job, recipe, false);
  definition.perform = [&job, recipe, rate](const RunOptions& options, CaseResult& result) {
    const CheckResult checked =
        check_first_steps(job, recipe, options.checks, std::nullopt, result);
    if (!checked.fault.empty()) return checked.fault;
    search_rate(job, recipe, rate, result);
    add_step_time(result);
    return std::string();
  };
}

void define_batch_search(const Job& job, Case& definition) {
  const SearchRequest request = read_searches(definition.params, false, true, "steps");
  const tune::BatchOptions batch = request.batch.value();
  TrainRecipe recipe = search_recipe(job, definition, batch.steps);
  definition.params.erase("batch");
  definition.memory_bytes = least_bytes(job, recipe, true);
  // A batch that does not depend on the machine, so that the digest does not.
  recipe.batches.size = 2;
  definition.perform = [&job, recipe, batch, limit = request.memory_limit](
                           const RunOptions& options, CaseResult& result) {
    result.params["batch"] = search_batch(job, recipe, batch, limit, result);
    add_step_time(result);
    const CheckResult checked =
        check_first_steps(job, recipe, options.checks, std::nullopt, result);
    result.digest = checked.digest;
    return checked.fault;
  };
}

}  // namespace fusedstep::suite
