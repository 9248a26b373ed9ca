#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <fusedstep/comm/all_reduce.hpp>
#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/suite/bench/exchange_config.hpp>
#include <fusedstep/suite/job/job.hpp>

namespace fusedstep::suite {

/// The `native` baseline: all tensors in one call of `MPI_Allreduce` or `ncclAllReduce`. It encodes
/// nothing, does not divide, and adds in an order that the library chooses.
class NativeAllReduce {
 public:
  /// Collective. `sources` has the gradients of each local worker, and `result` is a flat view of
  /// an arena like theirs. The job and the arrays must outlive this object.
  NativeAllReduce(const Job& job, const ExchangeConfig& config, const std::vector<Arena>& sources,
                  const Tensor& result);

  /// Collective. Sums the gradients of all workers of all ranks into the result.
  void run();

 private:
  /// Adds the local workers' gradients into `result_`.
  void add_local_workers();
  void sum_over_ranks(const Tensor& mine);

  const Job& job_;
  std::vector<Tensor> sources_;
  Tensor result_;
  bool one_worker_per_rank_;
  std::shared_ptr<Transport> nccl_;     ///< Null if MPI does the sum.
  std::shared_ptr<std::byte> staging_;  ///< Pinned memory, if MPI cannot read the device's.
  // On a GPU, the local workers are added by an all-reduce of one process.
  std::vector<Contribution> contributions_;
  std::optional<AllReduce> device_sum_;
};

}  // namespace fusedstep::suite
