#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>

#include <fusedstep/comm/collective.hpp>

namespace fusedstep {

/// The base of `AllReduce` and `ReduceScatter`, with the calls of a collective that sums over
/// workers.
class Reducer : public Collective {
 public:
  /// Runs one call to its end.
  /// @param local A contribution for each of `local_workers()`.
  /// @param results Receive the sums or means. A result may be one worker's gradient of the same
  ///   tensor.
  /// @return Whether the call was skipped.
  ExchangeResult run(std::span<const Contribution> local, std::span<const Tensor> results);
  /// Starts such a call, with the same parameters, and does not block. `wait` ends it.
  void start(std::span<const Contribution> local, std::span<const Tensor> results);

  /// Runs one call in place, for one worker on each rank.
  /// @param tensors This rank's gradients, which the results replace.
  /// @param samples The number of samples that the gradients are sums over, by default 1.
  /// @return Whether the call was skipped.
  ExchangeResult run(std::span<const Tensor> tensors, std::int64_t samples = 1);
  /// Runs a call in place, on tensors in braces.
  ExchangeResult run(std::initializer_list<Tensor> tensors, std::int64_t samples = 1) {
    return run(std::span(tensors.begin(), tensors.size()), samples);
  }

  /// Starts a call in place, with the same parameters as `run`.
  void start(std::span<const Tensor> tensors, std::int64_t samples = 1);
  /// Starts a call in place, on tensors in braces.
  void start(std::initializer_list<Tensor> tensors, std::int64_t samples = 1) {
    start(std::span(tensors.begin(), tensors.size()), samples);
  }

  /// Makes `undo` possible.
  /// @param on While this is true, each call first copies the residuals, which doubles their
  ///   memory.
  void allow_undo(bool on);
  /// Restores the residuals to what they were before the last call, unless that call was skipped.
  /// Call it on all ranks when an optimizer skips the step that has these results, before any
  /// `rescale_residuals`. It does not wait for the device.
  /// @throws std::invalid_argument if undoing was not allowed, or the residuals have been changed
  ///   since, or any call has been captured in a CUDA graph.
  void undo();

  /// @return The logical workers that this rank hosts, which may be none.
  WorkerRange local_workers() const { return hosted_workers(); }

 protected:
  Reducer(const Executor& executor, std::shared_ptr<Transport> transport,
          detail::ExchangeSpec spec);
};

}  // namespace fusedstep
