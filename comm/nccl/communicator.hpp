#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include <nccl.h>

#include <fusedstep/comm/nccl/stream_progress.hpp>
#include <fusedstep/comm/transport.hpp>
#include <fusedstep/kernels/core/device.hpp>

namespace fusedstep::detail {

/// Throws unless the call has succeeded or is in progress.
void check_nccl(ncclResult_t code, const char* call);

/// An NCCL communicator with a watchdog thread. It is non-blocking, so that it can be aborted.
///
/// After a peer's failure NCCL's kernel may never end, and the host may by then be waiting anywhere
/// in CUDA or Kokkos. Only another thread can release it.
class NcclCommunicator {
 public:
  using Calls = std::function<void(ncclComm_t, cudaStream_t)>;

  /// Connects the ranks of `host`. The call is collective.
  NcclCommunicator(Transport& host, const Executor& executor, double timeout);
  ~NcclCommunicator();
  NcclCommunicator(const NcclCommunicator&) = delete;
  NcclCommunicator& operator=(const NcclCommunicator&) = delete;

  /// Runs `calls` as one NCCL group, and returns once the group is on the stream.
  void enqueue(const Calls& calls);
  /// Throws if the communicator has failed.
  void require_working();

 private:
  // The next three functions need the mutex, unless the watchdog thread is not running.
  void enqueue_group(const Calls& calls);
  /// Polls until the last call has done all that it does on the host.
  void await(const char* call);
  void fail(const std::string& reason);

  void watch(const std::stop_token& stop);

  Executor executor_;
  double timeout_;
  int exceptions_at_start_ = std::uncaught_exceptions();
  std::mutex mutex_;
  ncclComm_t comm_ = nullptr;
  StreamProgress progress_;  ///< It gets a marker behind each group.
  std::string failure_;      ///< It is written once, before `failed_` is set.
  std::atomic<bool> failed_ = false, reported_ = false;
  FenceCheck fence_check_;
  std::jthread watchdog_;
};

}  // namespace fusedstep::detail
