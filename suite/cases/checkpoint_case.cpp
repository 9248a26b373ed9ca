#include <array>
#include <filesystem>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/cases/checkpoint_case.hpp>
#include <fusedstep/suite/checkpoint/checkpoint.hpp>
#include <fusedstep/suite/checkpoint/layout_names.hpp>
#include <fusedstep/suite/train/trainer.hpp>

namespace fusedstep::suite {
namespace {

constexpr auto checkpoint_ops = std::to_array<Choice<CheckpointOp>>(
    {{"write", CheckpointOp::write}, {"read", CheckpointOp::read}});

}  // namespace

OptionTable option_table(CheckpointOptions& options) {
  TrainingOptions& training = options.training;
  OptionTable table{
      {"model", as_model(&training.model), "As for optim", InId::always},
      {.name = "op",
       .field = as_choice(&options.io.op, checkpoint_ops, "operation"),
       .help = "write or read (default: both, but write in a plan)",
       .in_id = InId::as_operation,
       .command_values = {"write", "read"},
       .always_passed = true},
      {"dir", as_output_folder(&options.io.dir),
       "Where to write, in a folder that is removed again"},
      {"per_rank", as_flag(&options.io.per_rank), "A folder for each rank, not one shared file"},
      {"checkpoint_layout",
       as_choice(&options.io.layout, checkpoint::layout_names, "checkpoint layout"),
       "auto, plain (a dataset for each array) or packed (one for all)"},
      {codec_option_name, as_name(&training.exchange.codec), "Whose residuals are saved"},
      {"workers", as_workers_or_ranks(training.exchange),
       "Logical workers (default: one for each rank)", InId::as_workers}};
  OptionTable of_training = option_table(training);
  for (const char* name : {"optimizer", "dtype", "state", "async"})
    table.push_back(find_option(of_training, name));
  return table;
}

Validated<CheckpointOptions> validate(CheckpointOptions options, const JobFacts& job) {
  // Other ranks may be on nodes with disks of their own, and make the folder there.
  if (std::error_code ignored;
      job.rank == 0 && !std::filesystem::is_directory(options.io.dir, ignored))
    results::bad_input("dir: there is no folder {}", options.io.dir);
  ValidatedTraining valid = validate_training(options.training, job);
  options.training = std::move(valid.options);

  Case& definition = valid.definition;
  if (checkpoint::hdf5_library().empty())
    definition.unmet_requirement = "this build has no HDF5, which checkpoints need";
  definition.bytes_needed = [recipe = valid.recipe](const Job& running) {
    return Trainer::bytes_needed(running.ranks(), recipe);
  };
  definition.allocate = [recipe = valid.recipe, io = options.io](const Job& running) {
    return make_checkpoint_workload(running, recipe, io);
  };
  return {std::move(options), std::move(definition)};
}

}  // namespace fusedstep::suite
