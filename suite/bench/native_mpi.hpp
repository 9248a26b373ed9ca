#pragma once

#include <cstdint>
#include <vector>

#include <fusedstep/kernels/core/tensor.hpp>
#include <fusedstep/suite/bench/exchange_config.hpp>
#include <fusedstep/suite/job/job.hpp>

namespace fusedstep::suite {

/// The call of MPI that does an operation. A reduce-scatter and an all-gather take the form for
/// equal parts if all ranks have as many workers, and otherwise the one with a count for each rank.
class NativeMpiCall {
 public:
  /// `values` is the length of the whole message. The job must outlive this object.
  NativeMpiCall(const Job& job, const ExchangeConfig& config, std::int64_t values);

  /// Returns whether MPI can be given the memory of the job's GPU.
  static bool reads_device_memory(const Job& job);

  /// Returns whether the job has MPI's ranks, without which `run` must not be called.
  bool is_available() const { return communicator_ != nullptr; }
  /// Returns the name of the MPI function.
  const char* name() const;
  /// Collective. An all-reduce may be in place, and a broadcast uses only `received`.
  void run(const Tensor& sent, const Tensor& received) const;

 private:
  const void* communicator_;
  Op op_;
  bool has_equal_parts_;
  /// The length and the start of each rank's part of a sharded message.
  std::vector<int> counts_, starts_;
};

}  // namespace fusedstep::suite
