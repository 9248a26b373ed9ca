#include <algorithm>

#include <fmt/core.h>

#include <fusedstep/suite/job/memory.hpp>
#include <fusedstep/suite/train/checked_training.hpp>
#include <fusedstep/suite/train/train_check.hpp>
#include <fusedstep/suite/train/trainer.hpp>

namespace fusedstep::suite {
namespace {

/// The check takes at most this many samples of a batch that a search has found. That batch may be
/// the whole data set, and the reference is slow.
constexpr std::int64_t most_checked_of_found_batch = 1024;

double bytes_with_check(const Job& job, const TrainRecipe& recipe) {
  return Trainer::bytes_needed(job.ranks(), recipe) + check_bytes_needed(job, recipe);
}

}  // namespace

double least_training_bytes(const Job& job, TrainRecipe recipe, bool searches_batch) {
  const double training = searches_batch ? 0 : Trainer::bytes_needed(job.ranks(), recipe);
  recipe.batches.size = 1;
  return std::max(training, bytes_with_check(job, recipe));
}

CheckResult check_first_steps(const Job& job, TrainRecipe recipe, int checks,
                              std::optional<double> memory_limit, results::CaseResult& result) {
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
    job.ranks().print_from_root(fmt::format("the check takes a batch of {}, not {}", batch, whole));
  }
  for (int check = 0; check < checks && checked.fault.empty(); ++check)
    checked = check_training(job, recipe);
  release_freed_memory();
  result.details["wrong_values"] = checked.wrong_values;
  return checked;
}

}  // namespace fusedstep::suite
