#pragma once

#include <optional>

#include <fusedstep/suite/bench/workload.hpp>
#include <fusedstep/suite/job/job.hpp>
#include <fusedstep/suite/train/recipe.hpp>

// Fits the check against the reference, which needs more memory than a training, into the machine.
namespace fusedstep::suite {

/// Returns the least memory that this rank needs for the training and for its check. With
/// `searches_batch`, the training's own batch size does not count, since a search will choose it.
double least_training_bytes(const Job& job, TrainRecipe recipe, bool searches_batch);

/// Collective. Checks the first steps `checks` times, with the batch halved until the check fits
/// in memory, and records in `result` what was checked.
CheckResult check_first_steps(const Job& job, TrainRecipe recipe, int checks,
                              std::optional<double> memory_limit, results::CaseResult& result);

}  // namespace fusedstep::suite
