#pragma once

#include <fusedstep/suite/cases/inputs.hpp>
#include <fusedstep/suite/cases/training_options.hpp>
#include <fusedstep/suite/train/checkpoint_workload.hpp>

namespace fusedstep::suite {

/// The options of `checkpoint`, which checks and times writing or reading the state of a training
/// on the synthetic objective.
struct CheckpointOptions {
  CheckpointIoOptions io = {};
  /// Only the members that decide what a checkpoint holds have a row in the table.
  TrainingOptions training = {
      .model = default_model,
      .schedule = ScheduleShape::constant,
      .exact_steps = "0",
      .exchange = {.codec = "exact", .worker_per_rank = true, .guard = true}};
};

OptionTable option_table(CheckpointOptions& options);
Validated<CheckpointOptions> validate(CheckpointOptions options, const JobFacts& job);

}  // namespace fusedstep::suite
