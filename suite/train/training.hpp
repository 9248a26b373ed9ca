#pragma once

#include <fusedstep/results/report.hpp>
#include <fusedstep/suite/train/checkpoint_policy.hpp>
#include <fusedstep/suite/train/trace_options.hpp>

namespace fusedstep::suite {

/// Runs a training to its end, and fills in the result. It is collective. A training that diverges
/// ends there, with the status `failed`.
/// @param checkpoints If it is not null, the training resumes from its folder and saves there.
///   A stop signal then ends the training with the status `skipped`.
/// @param weights_path If it is not empty, a training that finishes writes its weights there.
/// @return A description of the fault if the ranks' weights come to differ, or else an empty text.
std::string train(const Job& job, const TrainRecipe& recipe, const TraceOptions& tracing,
                  CheckpointPolicy* checkpoints, const std::string& weights_path,
                  results::CaseResult& result);

}  // namespace fusedstep::suite
