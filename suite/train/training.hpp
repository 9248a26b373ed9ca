#pragma once

#include <fusedstep/results/report.hpp>
#include <fusedstep/suite/train/keeper.hpp>
#include <fusedstep/suite/train/trace_options.hpp>

namespace fusedstep::suite {

/// Collective. Trains to the end, and fills in the result. Returns the fault if ranks part ways,
/// and otherwise nothing. A training that diverges ends there, with the status `failed`. With a
/// keeper it resumes and saves, and after a signal it ends with the status `skipped`.
std::string train(const Job& job, const TrainRecipe& recipe, const TraceOptions& tracing,
                  CheckpointPolicy* keeper, results::CaseResult& result);

}  // namespace fusedstep::suite
