#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <fusedstep/suite/cases/training_options.hpp>
#include <fusedstep/suite/tune/batch_search.hpp>
#include <fusedstep/suite/tune/rate_search.hpp>

// The options of the searches for a learning rate and for a batch size. One that is unset has the
// default of the tuning library.
namespace fusedstep::suite {

struct RateSearchOptions {
  std::optional<double> min_lr = {}, max_lr = {};
  std::optional<std::string> stop_factor = {};  ///< A number, or "off".
  std::optional<double> smoothing = {};
};

struct BatchSearchOptions {
  std::optional<std::int64_t> start = {}, max_batch = {}, max_trials = {}, memory_limit = {};
};

OptionTable option_table(RateSearchOptions& options);
OptionTable option_table(BatchSearchOptions& options);

/// The searches that a case makes, with their checked settings.
struct Searches {
  std::optional<tune::RateOptions> rate = {};
  std::optional<tune::BatchOptions> batch = {};
  std::optional<double> memory_limit = {};  ///< In bytes, for each rank.

  // These three throw `std::invalid_argument`.

  /// Adds a search for the learning rate that takes `steps` steps.
  void add_rate(const RateSearchOptions& options, std::optional<std::int64_t> steps);
  /// Adds a search for the batch size of `training`, each of whose trials takes `steps` steps.
  void add_batch(const BatchSearchOptions& options, const TrainingOptions& training,
                 std::optional<std::int64_t> steps);
  /// Sets the modes of the searches that have been added, from a list such as "linear,binsearch".
  void set_modes(const std::string& words);
};

}  // namespace fusedstep::suite
