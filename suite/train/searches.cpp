#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include <fusedstep/results/units.hpp>
#include <fusedstep/suite/bench/check.hpp>
#include <fusedstep/suite/job/memory.hpp>
#include <fusedstep/suite/job/stop_signal.hpp>
#include <fusedstep/suite/train/searches.hpp>
#include <fusedstep/suite/train/trainer.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;

struct TimedStep {
  StepSummary summary;
  double seconds;  ///< On the slowest rank.
};

/// Collective. Takes one step, unless a signal has asked the job to stop.
TimedStep timed_step(const Job& job, Trainer& trainer) {
  if (job.ranks().max(stop_was_signalled() ? 1 : 0) > 0)
    throw SharedFailure(
        ExitCode::stopped,
        "stopped by a signal in a search, before any training; go on with --resume");
  const double before = trainer.phases().total();
  const StepSummary summary = trainer.step();
  return {summary, job.ranks().max(trainer.phases().total() - before)};
}

struct BatchRun {
  std::vector<double> seconds;  ///< The times of the steps that had a whole batch.
  double peak_memory = 0;       ///< The most host memory that any rank took.
};

/// Runs one trial, and returns the median time of a step. A batch whose estimate exceeds the budget
/// is refused without a try, since running out of memory could end the job.
double run_batch(const Job& job, const TrainRecipe& recipe, const MemoryBudget& budget,
                 std::optional<double> limit, BatchRun& run) {
  const Ranks& ranks = job.ranks();
  const std::string shortage = budget.shortage(Trainer::bytes_needed(ranks, recipe));
  if (!shortage.empty()) throw tune::DoesNotFit(shortage);
  const auto take_steps = [&] {
    Trainer trainer(job, recipe);
    while (trainer.steps_done() < recipe.steps) {
      const auto [summary, seconds] = timed_step(job, trainer);
      if (summary.samples == recipe.batches.size) run.seconds.push_back(seconds);
    }
  };
  release_freed_memory();
  try {
    run.peak_memory = ranks.max(ranks.run_or_abort([&] { return peak_bytes_during(take_steps); }));
  } catch (const SharedFailure& failure) {
    if (!failure.is_out_of_memory()) throw;
    throw tune::DoesNotFit(failure.what());
  }
  if (job.all_on_host() && run.peak_memory > limit.value_or(HUGE_VAL)) {
    throw tune::DoesNotFit(fmt::format("it took {}, which is over --memory-limit",
                                       results::format_bytes(run.peak_memory)));
  }
  return results::median(run.seconds);
}

/// Returns what kept the search from a larger batch, as the report names it.
const char* end_of(const tune::BatchSearch& search, std::int64_t samples, std::int64_t max_batch) {
  if (search.batch == samples) return "data_set";
  if (search.batch == max_batch) return "max_batch";
  return search.out_of_trials ? "max_trials" : "memory";
}

}  // namespace

std::optional<double> search_rate(const Job& job, TrainRecipe recipe,
                                  const tune::RateOptions& options, results::CaseResult& result) {
  Trainer trainer(job, recipe);
  result.samples.clear();
  const auto step = [&](double lr) {
    recipe.schedule.lr = lr;
    const auto [summary, seconds] =
        job.ranks().run_or_abort([&] { return timed_step(job, trainer); });
    result.samples.push_back(seconds);
    return summary.loss;
  };
  const tune::RateSearch search = tune::find_rate(step, options, job.ranks().transport());
  result.digest = digest_of(job.executor(), trainer.digest_tensors());

  json::array trials;
  for (const auto& [lr, loss, smoothed] : search.trials)
    trials.push_back({{"lr", lr}, {"loss", loss}, {"smoothed", smoothed}});
  constexpr std::array ends{"last_step", "diverged", "not_finite"};
  json::object found{{"trials", std::move(trials)},
                     {"end", ends.at(static_cast<std::size_t>(search.end))},
                     {"lr", search.lr ? json::value(*search.lr) : json::value()}};
  if (!search.lr) found["reason"] = search.reason;
  result.details["lr_search"] = std::move(found);
  result.metrics["lr"] = {search.lr.value_or(std::nan("")), "1", "higher"};
  return search.lr;
}

std::int64_t search_batch(const Job& job, TrainRecipe recipe, tune::BatchOptions options,
                          std::optional<double> memory_limit, results::CaseResult& result) {
  options.max_batch = std::min(options.max_batch, recipe.batches.epoch_samples);
  const MemoryBudget budget(job, memory_limit);
  std::map<std::int64_t, BatchRun> runs;
  const auto trial = [&](std::int64_t batch, std::int64_t steps) {
    recipe.batches.size = batch;
    recipe.steps = steps;
    return run_batch(job, recipe, budget, memory_limit, runs[batch]);
  };
  tune::BatchSearch search;
  try {
    search = tune::find_batch(trial, options, job.ranks().transport());
  } catch (const tune::DoesNotFit& none) {
    throw SharedFailure(ExitCode::bad_input, none.what());
  }

  json::array trials;
  for (const auto& [batch, misfit, seconds] : search.trials) {
    json::object one{{"batch", batch}, {"ran", misfit.empty()}};
    if (misfit.empty()) {
      one.insert({{"time", seconds}, {"samples_per_second", static_cast<double>(batch) / seconds}});
    } else {
      one["misfit"] = misfit;
    }
    if (runs[batch].peak_memory > 0) one["peak_memory"] = runs[batch].peak_memory;
    trials.push_back(std::move(one));
  }
  result.details["batch_search"] = {
      {"trials", std::move(trials)},
      {"end", end_of(search, recipe.batches.epoch_samples, options.max_batch)},
      {"batch", search.batch},
      {"fastest", search.fastest}};
  result.samples = runs[search.batch].seconds;
  result.metrics["batch"] = {static_cast<double>(search.batch), "1", "higher"};
  result.metrics["fastest_batch"] = {static_cast<double>(search.fastest), "1", "higher"};
  return search.batch;
}

}  // namespace fusedstep::suite
