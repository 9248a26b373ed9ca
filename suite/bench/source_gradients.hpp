#pragma once

#include <vector>

#include <fusedstep/comm/workers.hpp>
#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/suite/bench/step_inputs.hpp>

namespace fusedstep::suite {

/// Returns the workers whose gradients this rank gives to an exchange. For an operation that is not
/// a sum, every rank has the values of worker 0.
WorkerRange source_workers(const Ranks& ranks, const ExchangeConfig& config);

/// Returns the part of a sharded message that belongs to this rank's workers. `flat` is the view of
/// a whole arena, which has a tensor for each worker.
Tensor own_shards(const Ranks& ranks, const ExchangeConfig& config, const Tensor& flat);

/// The gradients of this rank's workers, each in an arena.
class SourceGradients {
 public:
  /// Collective. The job and the inputs must outlive this object.
  SourceGradients(const Job& job, const WorkloadConfig& config, const StepInputs& inputs);

  /// Collective. Fills the arenas with the gradients of a step.
  void load(int step) const;
  const std::vector<Arena>& arenas() const { return arenas_; }

 private:
  const Job& job_;
  const StepInputs& inputs_;
  WorkerRange workers_;
  std::vector<Arena> arenas_;
};

/// Collective. Allocates the array that an exchange writes its result to.
Arena allocate_result(const Job& job, const WorkloadConfig& config);

}  // namespace fusedstep::suite
