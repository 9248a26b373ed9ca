#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <fusedstep/suite/cases/search_options.hpp>

namespace fusedstep::suite {

/// The options of `train`, which may first search for its batch size and its learning rate.
struct TrainOptions {
  TrainingOptions training = {};
  std::optional<bool> auto_lr = {}, auto_batch = {};
  std::optional<std::string> mode = {};
  std::optional<std::int64_t> search_steps = {};
  RateSearchOptions rate_search = {};
  BatchSearchOptions batch_search = {};
};

/// Returns whether an option describes the ranks of one launch, so that no checkpoint stores it.
bool is_launch_option(std::string_view name);

OptionTable option_table(TrainOptions& options);
/// A search is not run if `job.resumed` has its result.
Validated<TrainOptions> validate(TrainOptions options, const JobFacts& job);

}  // namespace fusedstep::suite
