#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <fusedstep/comm/all_reduce.hpp>
#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/suite/bench/native_mpi.hpp>

namespace fusedstep::suite {

/// The `native` baseline: all tensors in one call of MPI's own collective, or of `ncclAllReduce`.
/// It encodes nothing, does not divide, and adds in an order that the library chooses.
class NativeCollective {
 public:
  /// Collective. A sum has a source for each local worker, and a copy has one. `result` is a flat
  /// view of an arena like theirs. The job and the arrays must outlive this object.
  NativeCollective(const Job& job, const ExchangeConfig& config, const std::vector<Arena>& sources,
                   const Tensor& result);

  /// Collective. Runs the operation once.
  void run();

 private:
  /// Makes `run` add the local workers' gradients into `sent_` first.
  void plan_local_sum(const ExchangeConfig& config);
  void add_local_workers();
  void exchange();

  const Job& job_;
  NativeMpiCall mpi_;
  std::vector<Tensor> sources_;
  /// What this rank gives to the library's call, and what it gets from it.
  Tensor sent_, received_;
  bool adds_workers_;
  bool is_broadcast_root_;
  Buffer local_sum_;                    ///< Holds `sent_` for a reduce-scatter that adds workers.
  std::shared_ptr<Transport> nccl_;     ///< Null if MPI does the work.
  std::shared_ptr<std::byte> staging_;  ///< Pinned memory, if MPI cannot read the device's.
  // On a GPU or in a 16-bit type, the local workers are added by an all-reduce of one process.
  std::vector<Contribution> contributions_;
  std::optional<AllReduce> device_sum_;
};

}  // namespace fusedstep::suite
