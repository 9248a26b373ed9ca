#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

#include <fusedstep/comm/collective.hpp>

namespace fusedstep {

/// Gives every rank each tensor, from the rank that owns it. The owner also gets the decoded
/// values, so all ranks hold the same bits.
class AllGather : public Collective {
 public:
  /// Plans the all-gather. All ranks must call this with the same parameters, owners and options.
  /// @param executor Where the kernels run and the tensors lie.
  /// @param transport Connects the ranks.
  /// @param parameters The size of each tensor, or its `ParameterInfo`.
  /// @param owners A rank for each tensor. By default tensor i belongs to rank i modulo the ranks.
  /// @param options By default the tensors are copied exactly.
  /// @throws std::invalid_argument on all ranks, if an argument is bad or the ranks disagree.
  AllGather(const Executor& executor, std::shared_ptr<Transport> transport,
            ParameterList parameters, std::vector<int> owners = {},
            const CopyOptions& options = {});

  /// Runs one call to its end.
  /// @param sources One for each tensor. Those that this rank does not own are not read, and may be
  ///   `Tensor()`.
  /// @param results Receive all tensors.
  void run(std::span<const Tensor> sources, std::span<const Tensor> results);
  /// Starts such a call, with the same parameters, and does not block. `wait` ends it.
  void start(std::span<const Tensor> sources, std::span<const Tensor> results);

  /// Runs one call in place, so `tensors` are both its sources and its results.
  void run(std::span<const Tensor> tensors) { run(tensors, tensors); }
  /// Starts a call in place, so `tensors` are both its sources and its results.
  void start(std::span<const Tensor> tensors) { start(tensors, tensors); }
  /// Runs a call in place, on tensors in braces.
  void run(std::initializer_list<Tensor> tensors) { run(std::span(tensors)); }
  /// Starts a call in place, on tensors in braces.
  void start(std::initializer_list<Tensor> tensors) { start(std::span(tensors)); }

 protected:
  /// Builds the collective that `spec` describes, for `Broadcast`.
  AllGather(detail::ExchangeSpec spec, const Executor& executor,
            std::shared_ptr<Transport> transport);
};

}  // namespace fusedstep
