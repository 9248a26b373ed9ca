#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include <nccl.h>

#include <fusedstep/comm/nccl/stream_marks.hpp>
#include <fusedstep/comm/transport.hpp>
#include <fusedstep/kernels/core/device.hpp>

namespace fusedstep::detail {

/// Throws unless the call has succeeded or is in progress.
void check_nccl(ncclResult_t code, const char* call);

/// A non-blocking NCCL communicator, which is the kind that can be aborted, and its watcher.
///
/// After a peer's failure NCCL's kernel may never end, and the host may by then be waiting anywhere
/// in CUDA or Kokkos. Only another thread can release it.
class NcclCommunicator {
 public:
  using Calls = std::function<void(ncclComm_t, cudaStream_t)>;

  /// Collective over `host`.
  NcclCommunicator(Transport& host, const Executor& executor, double timeout);
  ~NcclCommunicator();
  NcclCommunicator(const NcclCommunicator&) = delete;
  NcclCommunicator& operator=(const NcclCommunicator&) = delete;

  /// Makes the calls a group, and returns once that is on the stream.
  void enqueue(const Calls& calls);
  void require_working();

 private:
  // These are for whoever holds the mutex, or is alone.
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
  StreamMarks marks_;    ///< One behind each group.
  std::string failure_;  ///< Written once, before `failed_`.
  std::atomic<bool> failed_ = false, told_ = false;
  FenceCheck fence_check_;
  std::jthread watcher_;
};

}  // namespace fusedstep::detail
