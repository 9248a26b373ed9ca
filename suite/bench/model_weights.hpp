#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/limits/traffic.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>
#include <fusedstep/suite/bench/check.hpp>
#include <fusedstep/suite/bench/step_inputs.hpp>

namespace fusedstep::suite {

/// Owns the weights of an `optim` or `step` case, and describes an optimizer over them.
class ModelWeights {
 public:
  /// Collective. Allocates the weights and gives them their initial values. The job and `config`
  /// must outlive this object.
  ModelWeights(const Job& job, const WorkloadConfig& config, const StepInputs& inputs);

  /// Collective. Returns tensors with the model's sizes and layout, which this object owns.
  std::vector<Tensor> allocate(const std::string& label, DataType type);
  /// Collective. Returns an optimizer over these weights, with the case's rule and settings.
  Optimizer make_optimizer() const;

  // Each of these takes an optimizer that `make_optimizer` has made.

  /// Returns the weights and their copies, together with the optimizer's masters and state.
  ParamGroup group_with_state(const Optimizer& optimizer) const;
  /// Returns what a check compares: the masters, the weights and the copies, where they exist, and
  /// then each array of state.
  std::vector<CheckedArray> checked_arrays(const Optimizer& optimizer) const;
  /// Returns the passes over memory that the update cannot do without. If `means` are given and are
  /// of another type, the first pass rounds them to `gradients`.
  std::vector<detail::Traffic> traffic(const Optimizer& optimizer,
                                       std::span<const Tensor> gradients,
                                       std::span<const Tensor> means = {}) const;

 private:
  const Job& job_;
  const UpdateConfig& config_;
  std::vector<std::int64_t> sizes_;
  std::vector<Arena> arenas_;
  std::vector<std::shared_ptr<std::byte>> allocations_;
  ParamGroup group_;
};

/// Returns the tensors of an arena as one, with the padding between them. Throws `std::logic_error`
/// if they are not laid out like an arena's.
Tensor spanning(std::span<const Tensor> tensors);

/// Returns what `spanning` does, with the padding after the last tensor too, like `Arena::flat`.
Tensor flat_view(std::span<const Tensor> tensors);

}  // namespace fusedstep::suite
