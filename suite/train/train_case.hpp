#pragma once

#include <vector>

#include <fusedstep/suite/bench/case.hpp>
#include <fusedstep/suite/job/job.hpp>
#include <fusedstep/suite/job/parameter.hpp>
#include <fusedstep/suite/train/recipe.hpp>

// The settings of a training.
namespace fusedstep::suite {

std::vector<Parameter> train_parameters();

/// Checks complete `params`, and fills in all of the case but its work and its memory.
TrainRecipe train_recipe(const Job& job, Case& definition);

}  // namespace fusedstep::suite
