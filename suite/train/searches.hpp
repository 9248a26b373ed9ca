#pragma once

#include <cstdint>
#include <optional>

#include <fusedstep/results/report.hpp>
#include <fusedstep/suite/job/job.hpp>
#include <fusedstep/suite/train/recipe.hpp>
#include <fusedstep/suite/tune/batch_search.hpp>
#include <fusedstep/suite/tune/rate_search.hpp>

// Searches for a training's learning rate and batch size. Each trial is a training of its own, so
// a search changes no state. Both are collective. They add their trials and their answer to
// `result`, and replace its samples.
namespace fusedstep::suite {

/// Runs the learning rate range test (Smith, "Cyclical Learning Rates for Training Neural
/// Networks"). Returns nothing if the losses suggest no rate.
std::optional<double> search_rate(const Job& job, TrainRecipe recipe,
                                  const tune::RateOptions& options, results::CaseResult& result);

/// Returns the largest batch size that fits in memory, or in `memory_limit` bytes on each rank.
std::int64_t search_batch(const Job& job, TrainRecipe recipe, tune::BatchOptions options,
                          std::optional<double> memory_limit, results::CaseResult& result);

}  // namespace fusedstep::suite
