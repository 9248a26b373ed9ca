#pragma once

#include <fusedstep/suite/bench/workload.hpp>
#include <fusedstep/suite/train/recipe.hpp>

namespace fusedstep::suite {

/// Trains for a few steps, at full size and through each stage of the strategy, and compares every
/// bit of the weights with the reference's. It is collective.
CheckResult check_training(const Job& job, const TrainRecipe& recipe);

/// Returns an upper estimate of the memory that the check takes besides its `Trainer`.
double check_bytes_needed(const Job& job, const TrainRecipe& recipe);

}  // namespace fusedstep::suite
