#pragma once

#include <optional>
#include <string>

#include <fusedstep/suite/cases/search_options.hpp>

namespace fusedstep::suite {

/// The options of `tune lr`. The training's `steps` is the length of the search.
struct TuneLrOptions {
  std::optional<std::string> mode = {};
  RateSearchOptions search = {};
  TrainingOptions training = {};
};

OptionTable option_table(TuneLrOptions& options);
Validated<TuneLrOptions> validate(TuneLrOptions options, const JobFacts& job);

/// The options of `tune batch`. The training's `steps` is the length of each trial.
struct TuneBatchOptions {
  std::optional<std::string> mode = {};
  BatchSearchOptions search = {};
  TrainingOptions training = {};
};

OptionTable option_table(TuneBatchOptions& options);
Validated<TuneBatchOptions> validate(TuneBatchOptions options, const JobFacts& job);

}  // namespace fusedstep::suite
