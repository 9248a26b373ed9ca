#include <fusedstep/suite/cases/checkpoint_case.hpp>
#include <fusedstep/suite/cases/comm_case.hpp>
#include <fusedstep/suite/cases/optim_case.hpp>
#include <fusedstep/suite/cases/step_case.hpp>
#include <fusedstep/suite/cases/train_case.hpp>
#include <fusedstep/suite/cases/tune_machine_cases.hpp>
#include <fusedstep/suite/cases/tune_training_cases.hpp>

namespace fusedstep::suite {

const std::vector<CaseKind>& case_kinds() {
  static const std::vector<CaseKind> kinds{
      with_options<OptimOptions>({.name = "optim",
                                  .operation = "update",
                                  .help = "Check and time one optimizer step",
                                  .example = "fusedstep optim --model gpt2"}),
      with_options<CommOptions>(
          {.name = "comm",
           .operation = "allreduce",
           .help = "Check and time collectives",
           .example = "mpirun -n 2 fusedstep comm --codec exact,sign -b 1M -e 64M -f 4",
           .extra_flags = ExtraFlags::message_sizes}),
      with_options<StepCaseOptions>(
          {.name = "step",
           .operation = "whole",
           .help = "Check and time exchange plus update on a model",
           .example = "mpirun -n 2 fusedstep step --model resnet50 --codec sign --workers 4",
           .extra_flags = ExtraFlags::advice}),
      with_options<TrainOptions>(
          {.name = "train",
           .operation = "fit",
           .help = "Train a perceptron on real data, or a model on a synthetic objective",
           .example = "mpirun -n 2 fusedstep train --workers 4 --codec exact,int8,sign",
           .role = CaseRole::training,
           .extra_flags = ExtraFlags::checkpoints_and_traces}),
      with_options<CheckpointOptions>(
          {.name = "checkpoint",
           .operation = "write",
           .help = "Check and time writing and reading a checkpoint",
           .example = "fusedstep checkpoint --model gpt2 --dir $SCRATCH --samples 3"}),
      with_options<TuneLrOptions>(
          {.name = "tune lr",
           .operation = "lr",
           .help = "Suggest a learning rate, from a short training on rising rates",
           .example = "fusedstep tune lr --optimizer lion --batch 512",
           .role = CaseRole::training}),
      with_options<TuneBatchOptions>(
          {.name = "tune batch",
           .operation = "batch",
           .help = "Find the largest batch that fits in memory, and the fastest",
           .example = "fusedstep tune batch --mode binsearch --memory-limit 512M",
           .role = CaseRole::training}),
      with_options<TuneKernelOptions>(
          {.name = "tune kernel",
           .operation = "kernel",
           .help = "Tune the optimizer's kernels for this machine, and write a profile",
           .example = "fusedstep tune kernel --model gpt2 --profile node.json",
           .role = CaseRole::machine_tuner}),
      with_options<TuneCommOptions>(
          {.name = "tune comm",
           .operation = "comm",
           .help = "Tune the exchange for these ranks, and write a profile",
           .example = "mpirun -n 2 fusedstep tune comm --codec int8 --profile node.json",
           .role = CaseRole::machine_tuner})};
  return kinds;
}

const CaseKind& find_kind(std::string_view name) {
  return detail::find_named(case_kinds(), name, "command");
}

}  // namespace fusedstep::suite
