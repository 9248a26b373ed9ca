#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <fusedstep/suite/cases/exchange_options.hpp>
#include <fusedstep/suite/cases/update_options.hpp>
#include <fusedstep/suite/train/recipe.hpp>

namespace fusedstep::suite {

/// How the learning rate changes after any warm-up. `warmup` is `constant` with a default warm-up.
enum class ScheduleShape : std::uint8_t { constant, warmup, cosine };

/// The options of a training, which `train`, `tune lr`, `tune batch` and `checkpoint` build on.
/// Where a member is unset, its default depends on other options or on the data.
struct TrainingOptions {
  std::optional<std::string> data = {}, widths = {}, model = {};
  std::optional<std::int64_t> batch = {}, batch_per_worker = {};
  std::optional<std::int64_t> steps = {}, epochs = {};
  /// Only the searches unset it, since they choose their own.
  std::optional<ScheduleShape> schedule = ScheduleShape::cosine;
  std::optional<std::int64_t> schedule_steps = {};
  /// Each is a number of steps, or a percentage of the schedule's such as "15%".
  std::optional<std::string> warmup_steps = {}, exact_steps = {};
  UpdateOptions update = {};
  /// Validation unsets it if all layers are fp32 anyway.
  std::optional<std::string> fp32_layers = "last";
  ExchangeOptions exchange = {.guard = true};
  std::optional<double> residual_decay = {};
  std::int64_t distribute_after_samples = 0;
  bool async = false;
  std::optional<bool> overlap = {};
  std::string speeds = "even";
  std::optional<std::int64_t> slow_rank = {};
  std::optional<double> slowdown = {};
  /// Where the data or the model is read from, if not from the path that names it in the id. It has
  /// no flag, and serves a training that is resumed from another working folder.
  std::string input_path = {};
};

OptionTable option_table(TrainingOptions& options);

/// What `validate_training` returns: the members of `Validated`, and the settings for a `Trainer`.
/// The caller still has to give `definition` the functions that run the case.
struct ValidatedTraining {
  TrainingOptions options;
  TrainRecipe recipe = {};
  Case definition = {};
  Arguments resolved = {};
};

/// Loads the model and the data, and checks the options. Throws `std::invalid_argument`.
ValidatedTraining validate_training(TrainingOptions options, const JobFacts& job);

/// Returns the options changed to those of a search's trial: `steps` steps at a constant rate.
TrainingOptions trial_training(TrainingOptions options, std::int64_t steps);

}  // namespace fusedstep::suite
