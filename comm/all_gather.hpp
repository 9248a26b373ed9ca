#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

#include <fusedstep/comm/collective.hpp>

namespace fusedstep {

/// Gives every rank each tensor, from the rank that owns it. The owner too gets the decoded values,
/// so that all ranks hold the same bits.
class AllGather : public Collective {
 public:
  /// `owners` is as for `ReduceScatter`.
  AllGather(const Executor& executor, std::shared_ptr<Transport> transport,
            ParameterList parameters, std::vector<int> owners = {},
            const CopyOptions& options = {});

  /// Sources that this rank does not own are not read, and may be `Tensor()`.
  void run(std::span<const Tensor> sources, std::span<const Tensor> results);
  void start(std::span<const Tensor> sources, std::span<const Tensor> results);

  /// In place.
  void run(std::span<const Tensor> tensors) { run(tensors, tensors); }
  void start(std::span<const Tensor> tensors) { start(tensors, tensors); }
  void run(std::initializer_list<Tensor> tensors) { run(std::span(tensors)); }
  void start(std::initializer_list<Tensor> tensors) { start(std::span(tensors)); }

 protected:
  /// For `Broadcast`.
  AllGather(detail::ExchangeSpec spec, const Executor& executor,
            std::shared_ptr<Transport> transport);
};

}  // namespace fusedstep
