#pragma once

#include <optional>
#include <span>

#include <fusedstep/kernels/core/conversion.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>
#include <fusedstep/suite/bench/model_weights.hpp>
#include <fusedstep/suite/bench/native_collective.hpp>

namespace fusedstep::suite {

/// The step that a program without `DistributedOptimizer` would take: the native all-reduce, and
/// then an `Optimizer` on the undivided sums. It is the baseline of `step`, and its codec `native`.
class NativeStep {
 public:
  /// Collective. All arguments must outlive this object.
  /// @param sources The gradients of each local worker.
  /// @param sums The tensors of an fp32 arena, which receive the sums.
  /// @param gradients Receives the sums in the weights' type. For fp32 weights it is `sums`.
  NativeStep(const Job& job, const ExchangeConfig& config, const std::vector<Arena>& sources,
             std::span<const Tensor> sums, std::span<const Tensor> gradients, Optimizer& optimizer)
      : all_reduce_(job, config, sources, flat_view(sums)),
        gradients_(gradients),
        optimizer_(optimizer) {
    if (gradients.front().type() != sums.front().type())
      rounding_.emplace(job.executor(), sums, gradients);
  }

  /// Collective. Takes a whole step, of which the next two functions are the halves.
  StepResult run() {
    exchange();
    return update();
  }
  void exchange() { all_reduce_.run(); }
  StepResult update() {
    if (rounding_) rounding_->run();
    return optimizer_.step(gradients_);
  }

 private:
  NativeCollective all_reduce_;
  std::optional<detail::Conversion> rounding_;
  std::span<const Tensor> gradients_;
  Optimizer& optimizer_;
};

}  // namespace fusedstep::suite
