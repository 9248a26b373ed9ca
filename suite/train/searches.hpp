#pragma once

#include <optional>
#include <vector>

#include <fusedstep/suite/train/train_case.hpp>
#include <fusedstep/suite/tune/batch_search.hpp>
#include <fusedstep/suite/tune/rate_search.hpp>

// Searches for a training's rate and batch. Each trial is a training of its own, so they leave
// nothing behind.
namespace fusedstep::suite {

/// What `train` takes to search first, and all that `tune lr` and `tune batch` take.
std::vector<Parameter> auto_parameters();
std::vector<Parameter> rate_search_parameters();
std::vector<Parameter> batch_search_parameters();

struct SearchRequest {
  std::optional<tune::RateOptions> rate;
  std::optional<tune::BatchOptions> batch;
  std::optional<double> memory_limit;
};

/// Checks the settings of the wanted searches, and refuses those of any other. `steps_key` has
/// their length.
SearchRequest read_searches(const boost::json::object& params, bool for_rate, bool for_batch,
                            const char* steps_key);

/// A training's parameters, made those of so many steps at a constant rate.
boost::json::object brief_training(boost::json::object params, std::int64_t steps);

/// Collective. They add their trials and their answer to the result, whose samples they set.
std::optional<double> search_rate(const Job& job, TrainRecipe recipe,
                                  const tune::RateOptions& options, results::CaseResult& result);
std::int64_t search_batch(const Job& job, TrainRecipe recipe, tune::BatchOptions options,
                          std::optional<double> memory_limit, results::CaseResult& result);

}  // namespace fusedstep::suite
