#pragma once

#include <cstdint>
#include <vector>

#include <fusedstep/kernels/core/tensor.hpp>
#include <fusedstep/suite/bench/exchange_config.hpp>
#include <fusedstep/suite/job/job.hpp>

namespace fusedstep::suite {

/// The call of MPI that does an operation. A reduce-scatter and an all-gather take the form for
/// equal parts if all ranks have as many workers, and otherwise the one with a count for each rank.
///
/// MPI cannot add bf16 or f16, so those travel as 16-bit words and are added by a user-defined
/// `MPI_Op`. That moves half the bytes that widening them to f32 would.
class NativeMpiCall {
 public:
  /// `values` is the length of the whole message.
  NativeMpiCall(const Job& job, const ExchangeConfig& config, std::int64_t values);

  /// Returns whether MPI can be given the memory of the job's GPU for an exchange.
  static bool reads_device_memory(const Job& job, const ExchangeConfig& config);

  /// Returns whether the job has MPI's ranks, without which `run` must not be called.
  bool is_available() const { return communicator_ != nullptr; }
  /// Returns the name of the MPI function.
  const char* name() const;
  /// Collective. An all-reduce may be in place, and a broadcast uses only `received`.
  void run(const Tensor& sent, const Tensor& received) const;

 private:
  const void* communicator_;
  Executor host_;  ///< Runs the `MPI_Op`.
  Op op_;
  bool has_equal_parts_;
  /// The length and the start of each rank's part of a sharded message.
  std::vector<int> counts_, starts_;
};

}  // namespace fusedstep::suite
