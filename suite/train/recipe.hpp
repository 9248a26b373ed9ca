#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <fusedstep/comm/strategy.hpp>
#include <fusedstep/kernels/optim/schedule.hpp>
#include <fusedstep/suite/bench/update_config.hpp>
#include <fusedstep/suite/train/batches.hpp>
#include <fusedstep/suite/train/data_set.hpp>

namespace fusedstep::suite {

/// How a training's work is divided among the ranks and scheduled on them. No result depends on it.
struct WorkPlacement {
  std::string transport = "auto";
  /// Each rank's relative speed, by which the workers are dealt. If it is empty, they are dealt
  /// evenly.
  std::vector<double> speeds = {};
  bool measures_speeds = false;  ///< Whether those speeds are measured when the training starts.
  double slowdown = 1;           ///< How many times as long this rank makes its work take.
  /// Whether gradients are handed to the exchange while the backward pass goes on.
  bool overlap = true;
};

/// The validated settings of a training, with all lengths converted to steps.
struct TrainRecipe {
  std::shared_ptr<const Model> model;
  /// The data set that a perceptron of `widths` classifies. If it is null, the model is trained on
  /// the synthetic objective.
  std::shared_ptr<const DataSet> data;
  std::vector<std::int64_t> widths;
  std::vector<DataType> types;  ///< The type of each tensor's weights.
  UpdateConfig update;
  Strategy strategy;
  Schedule schedule;
  Batches batches;
  std::int64_t steps = 0;
  /// The length for which the schedule and lengths such as "15%" were laid out. It is empty if no
  /// setting depends on that length.
  std::optional<std::int64_t> schedule_steps;
  std::optional<std::int64_t> given_schedule_steps;  ///< The value of `--schedule-steps`.
  /// Whether the length is the default, since no flag gave one.
  bool has_default_length = false;
  WorkPlacement placement;
  /// Whether a search chose the learning rate or the batch size. A resumed run must then keep it.
  bool found_lr = false, found_batch = false;
  /// The options of `train` that define the training, as texts by name, for its checkpoints.
  std::map<std::string, std::string> options;
  /// The absolute path of the data or the model, if an option names files.
  std::string input_path;

  /// Returns the step at which a resumed run ends by default: `steps`, or the end of a longer
  /// schedule.
  std::int64_t final_step() const { return std::max(steps, given_schedule_steps.value_or(0)); }

  /// Returns the type of a tensor's optimizer state. A layer that is kept in fp32 cannot have bf16
  /// state, so it gets fp32.
  std::optional<DataType> state_type_of(std::size_t tensor) const {
    const bool needs_f32 = types[tensor] == DataType::f32 && update.options.state == DataType::bf16;
    return needs_f32 ? DataType::f32 : update.options.state;
  }
};

}  // namespace fusedstep::suite
