#pragma once

#include <fusedstep/suite/bench/case.hpp>
#include <fusedstep/suite/train/recipe.hpp>

namespace fusedstep::suite {

/// Collective. Trains for a few steps, at full size and through each stage of the strategy, and
/// compares every bit of the weights with the reference's.
CheckResult check_training(const Job& job, const TrainRecipe& recipe);

/// What that takes beyond a `Trainer`, at most.
double check_bytes_needed(const Job& job, const TrainRecipe& recipe);

}  // namespace fusedstep::suite
