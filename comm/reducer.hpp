#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>

#include <fusedstep/comm/collective.hpp>

namespace fusedstep {

/// The calls of a collective that sums over workers.
class Reducer : public Collective {
 public:
  /// Takes a contribution for each of `local_workers()`. A result may be one worker's gradient of
  /// the same tensor.
  ExchangeResult run(std::span<const Contribution> local, std::span<const Tensor> results);
  void start(std::span<const Contribution> local, std::span<const Tensor> results);

  /// In place, for one worker on each rank.
  ExchangeResult run(std::span<const Tensor> tensors, std::int64_t samples = 1);
  ExchangeResult run(std::initializer_list<Tensor> tensors, std::int64_t samples = 1) {
    return run(std::span(tensors.begin(), tensors.size()), samples);
  }
  void start(std::span<const Tensor> tensors, std::int64_t samples = 1);
  void start(std::initializer_list<Tensor> tensors, std::int64_t samples = 1) {
    start(std::span(tensors.begin(), tensors.size()), samples);
  }

  /// While this is on, each call first copies the residuals, which doubles their memory.
  void allow_undo(bool on);
  /// Gives the residuals back what they held before the last call, unless that was skipped anyway.
  /// Call it on all ranks when an optimizer skips the step that has these results, before any
  /// `rescale_residuals`. With a guard it waits for the device.
  void undo();

  WorkerRange local_workers() const { return hosted_workers(); }

 protected:
  Reducer(const Executor& executor, std::shared_ptr<Transport> transport,
          detail::ExchangeSpec spec);
};

}  // namespace fusedstep
