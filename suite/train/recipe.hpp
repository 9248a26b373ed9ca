#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <fusedstep/comm/strategy.hpp>
#include <fusedstep/kernels/optim/schedule.hpp>
#include <fusedstep/suite/bench/update_part.hpp>
#include <fusedstep/suite/train/batches.hpp>
#include <fusedstep/suite/train/data_set.hpp>

namespace fusedstep::suite {

/// How the ranks share the work of a training. No result depends on it.
struct WorkPlacement {
  std::string transport = "auto";
  std::vector<double> speeds = {};  ///< By rank, or empty for an even deal.
  bool measures_speeds = false;
  double slowdown = 1;  ///< How many times as long this rank makes its work take.
  /// Whether gradients are handed to the exchange while the backward pass goes on.
  bool overlap = true;
};

/// A training, with all its settings checked and all lengths in steps.
struct TrainRecipe {
  std::shared_ptr<const Model> model;
  /// What a perceptron of `widths` classifies. Without it, the model has the synthetic objective.
  std::shared_ptr<const DataSet> data;
  std::vector<std::int64_t> widths;
  std::vector<DataType> types;  ///< By tensor.
  UpdateRecipe update;
  Strategy strategy;
  Schedule schedule;
  Batches batches;
  std::int64_t steps = 0;
  /// What the schedule and shares of steps were laid out for, if anything depends on that.
  std::optional<std::int64_t> schedule_steps;
  std::optional<std::int64_t> given_schedule_steps;
  /// Whether the length is the default, since no flag gave one.
  bool has_default_length = false;
  WorkPlacement placement;
  /// Whether a search has chosen these, which a resumed run must then keep.
  bool found_lr = false, found_batch = false;

  /// Where a resumed run ends unless it is told: `steps`, or the end of a longer schedule.
  std::int64_t final_step() const { return std::max(steps, given_schedule_steps.value_or(0)); }

  /// Layers that are kept in fp32 cannot have bf16 state.
  std::optional<DataType> state_of(std::size_t tensor) const {
    const bool misfits = types[tensor] == DataType::f32 && update.options.state == DataType::bf16;
    return misfits ? DataType::f32 : update.options.state;
  }
};

}  // namespace fusedstep::suite
