#pragma once

#include <fusedstep/results/report.hpp>
#include <fusedstep/suite/bench/watch.hpp>
#include <fusedstep/suite/train/keeper.hpp>

namespace fusedstep::suite {

/// Collective. Trains to the end, and fills in the result. Returns the fault if ranks part ways,
/// and otherwise nothing. With a keeper it resumes and saves, and after a signal throws a
/// `SharedFailure` that says that it stopped.
std::string train(const Job& job, const TrainRecipe& recipe, const Watch& watch, Keeper* keeper,
                  results::CaseResult& result);

}  // namespace fusedstep::suite
