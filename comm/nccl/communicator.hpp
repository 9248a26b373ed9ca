#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <future>
#include <mutex>
#include <string>
#include <thread>

#include <fusedstep/comm/nccl/library.hpp>
#include <fusedstep/comm/nccl/stream_progress.hpp>
#include <fusedstep/comm/transport.hpp>
#include <fusedstep/kernels/core/device.hpp>

namespace fusedstep::detail {

/// An NCCL communicator with a watchdog thread.
///
/// After a peer's failure NCCL's kernel may never end, and the host may by then be waiting anywhere
/// in CUDA or Kokkos. Only another thread can release it, by aborting the communicator. Until then
/// the watchdog makes no call to CUDA, so it cannot disturb a capture.
class NcclCommunicator {
 public:
  using Calls = std::function<void(ncclComm_t, cudaStream_t)>;

  /// NCCL's `blocking` setting. A communicator may be aborted only while no thread is in NCCL.
  enum class Mode : std::uint8_t {
    /// No call blocks, so every wait can time out. From 2.23, NCCL starts a thread for each group.
    non_blocking,
    /// The calling thread launches each group. A wait inside NCCL, to connect or for room in the
    /// stream's queue, cannot time out.
    blocking
  };

  /// Connects the ranks of `host`. The call is collective, and the stream must not be in a capture.
  NcclCommunicator(Transport& host, const Executor& executor, double timeout, Mode mode);
  ~NcclCommunicator();
  NcclCommunicator(const NcclCommunicator&) = delete;
  NcclCommunicator& operator=(const NcclCommunicator&) = delete;

  /// Runs `calls` as one NCCL group, and returns once the group is on the stream or in its capture.
  void enqueue(const Calls& calls);
  /// Throws if the communicator has failed.
  void require_working();
  bool has_failed() const { return failed_; }
  /// Has the destructor abort the communicator, and so not wait for other ranks.
  void abort_when_destroyed() { aborts_when_destroyed_ = true; }

 private:
  // The next four functions need the mutex, unless the watchdog thread is not running.
  void enqueue_group(const Calls& calls);
  /// Polls until the last call has done all that it does on the host.
  void await(const char* call);
  void fail(const std::string& reason);
  /// Gives the communicator to `ncclCommAbort` or `ncclCommDestroy`.
  void release_with(ncclResult_t (*release)(ncclComm_t));

  void close();
  void watch(const std::stop_token& stop);

  Executor executor_;
  double timeout_;
  Mode mode_;
  int exceptions_at_start_ = std::uncaught_exceptions();
  bool aborts_when_destroyed_ = false;
  std::mutex mutex_;
  ncclComm_t comm_ = nullptr;
  bool was_captured_ = false;   ///< Whether a CUDA graph may refer to the communicator.
  std::future<void> released_;  ///< It is valid if another thread releases the communicator.
  StreamProgress progress_;
  std::string failure_;  ///< It is written once, before `failed_` is set.
  std::atomic<bool> failed_ = false, reported_ = false;
  FenceCheck fence_check_;
  std::jthread watchdog_;
};

}  // namespace fusedstep::detail
