#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <string>

#include <fusedstep/kernels/core/executor.hpp>

// The device operations that transports and timers need, and that `Executor` does not offer.
namespace fusedstep::detail {

/// Returns `Executor::host` if Kokkos is initialised, and otherwise `Executor::openmp`. It is for
/// the library's own work on the host, which must not need Kokkos if the caller does without.
Executor any_host_executor(const Tuning& tuning = {});

/// Returns whether this build has CUDA's runtime. The call does not start CUDA.
bool has_cuda();
/// Returns whether an executor runs on a CUDA stream, be it through Kokkos or not.
bool is_cuda(const Executor& executor);

/// Returns the executor's `cudaStream_t`, or null if the executor does not run on CUDA.
CUstream_st* cuda_stream(const Executor& executor);

/// Returns whether the executor's stream is being captured in a graph. What is enqueued then does
/// not run, and the host must neither wait for the stream nor free device memory.
bool is_capturing(const Executor& executor);

/// Throws `std::logic_error`, which says that `what` cannot be captured in a graph.
[[noreturn]] void refuse_capture(const char* what);
/// Calls `refuse_capture` if the executor's stream is being captured. Returns the executor.
const Executor& require_not_capturing(const Executor& executor, const char* what);

/// Makes the executor's GPU the current CUDA device of the calling thread.
void make_current(const Executor& executor);

/// Makes the executor's GPU current for its lifetime, and then restores the previous one. The
/// executor must outlive it. A new thread must call `make_current` instead, since restoring GPU 0
/// would create a context there.
class CurrentDevice {
 public:
  explicit CurrentDevice(const Executor& executor);
  ~CurrentDevice();
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;

 private:
  const DeviceLauncher* launcher_ = nullptr;  ///< It is null unless the executor runs on CUDA.
  int before_ = -1;
};

/// Returns the size of a GPU's last-level cache. The executor must not be on the host.
std::int64_t cache_bytes(const Executor& executor);

/// Returns pinned host memory, which the device copies to and from at full speed. The memory may
/// outlive Kokkos. Freeing it waits for the device.
std::shared_ptr<std::byte> allocate_pinned(const Executor& executor, std::size_t bytes);

/// Copies in order with the kernels, and does not wait. Each address is in the executor's memory or
/// is pinned.
void copy_in_order(const Executor& executor, void* to, const void* from, std::size_t bytes);

/// Registers `check` for its lifetime, to be called at the end of each `Executor::fence` on a GPU.
/// A transport that has aborted work on a stream throws from its check, so that the caller does not
/// use the incomplete results.
class FenceCheck {
 public:
  explicit FenceCheck(std::function<void()> check);
  ~FenceCheck();
  FenceCheck(const FenceCheck&) = delete;
  FenceCheck& operator=(const FenceCheck&) = delete;

  static void run_all();

 private:
  std::list<std::function<void()>>::iterator place_;
};

}  // namespace fusedstep::detail
