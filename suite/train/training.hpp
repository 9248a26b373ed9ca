#pragma once

#include <fusedstep/results/report.hpp>
#include <fusedstep/suite/train/recipe.hpp>
#include <fusedstep/suite/train/watch.hpp>

namespace fusedstep::suite {

/// Collective. Trains to the end, and fills in the result. Returns the fault if ranks part ways,
/// and otherwise nothing.
std::string train(const Job& job, const TrainRecipe& recipe, const Watch& watch,
                  results::CaseResult& result);

}  // namespace fusedstep::suite
