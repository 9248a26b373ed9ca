#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

#include <fusedstep/comm/collective.hpp>

namespace fusedstep {

/// Gives the sum or the mean of each tensor to the rank that owns it, without encoding it again.
class ReduceScatter : public Collective {
 public:
  /// `owners` has a rank for each tensor, and changes no result. If it is empty, tensor i goes to
  /// rank i modulo the ranks: so with a slice of an array for each rank, this is MPI's operation.
  ReduceScatter(const Executor& executor, std::shared_ptr<Transport> transport,
                std::vector<std::int64_t> sizes, std::vector<int> owners = {},
                const AllReduceOptions& options = {});

  /// As for `AllReduce`. Results that this rank does not own are not touched, and may be
  /// `Tensor()`.
  ExchangeResult run(std::span<const Contribution> local, std::span<const Tensor> results);
  void start(std::span<const Contribution> local, std::span<const Tensor> results);

  /// In place, for one worker on each rank.
  ExchangeResult run(std::span<const Tensor> tensors, std::int64_t samples = 1);
  ExchangeResult run(std::initializer_list<Tensor> tensors, std::int64_t samples = 1) {
    return run(std::span(tensors), samples);
  }
  void start(std::span<const Tensor> tensors, std::int64_t samples = 1);
  void start(std::initializer_list<Tensor> tensors, std::int64_t samples = 1) {
    start(std::span(tensors), samples);
  }

  WorkerRange local_workers() const { return hosted_workers(); }
};

}  // namespace fusedstep
