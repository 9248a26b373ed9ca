#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include <fusedstep/suite/bench/workload.hpp>
#include <fusedstep/suite/checkpoint/checkpoint.hpp>
#include <fusedstep/suite/job/job.hpp>
#include <fusedstep/suite/train/recipe.hpp>

namespace fusedstep::suite {

enum class CheckpointOp : std::uint8_t { write, read };

/// What a benchmark of checkpoints times, and where.
struct CheckpointIoOptions {
  CheckpointOp op = CheckpointOp::write;
  std::string dir = ".";  ///< The files go in a scratch folder within this one.
  bool per_rank = false;  ///< Whether each rank has a file of its own.
  checkpoint::FileLayout layout = checkpoint::FileLayout::automatic;
};

/// Collective. Returns the work of writing or reading the state of `training` after two steps.
std::unique_ptr<Workload> make_checkpoint_workload(const Job& job, const TrainRecipe& training,
                                                   const CheckpointIoOptions& io);

}  // namespace fusedstep::suite
