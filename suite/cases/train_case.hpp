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

OptionTable option_table(TrainOptions& options);
/// Options that are not given first take their values from `job.resumed`.
Validated<TrainOptions> validate(TrainOptions options, const JobFacts& job);

}  // namespace fusedstep::suite
