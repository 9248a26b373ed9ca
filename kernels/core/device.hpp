#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <string>

#include <fusedstep/kernels/core/executor.hpp>

// What transports and timers need of a device, beyond an `Executor`.
namespace fusedstep::detail {

/// Whether this build can run on CUDA. It needs no running Kokkos.
bool has_cuda();
bool is_cuda(const Executor& executor);

/// The executor's `cudaStream_t`, or null if it is not CUDA's.
void* cuda_stream(const Executor& executor);

/// Has the calling thread's CUDA calls go to the executor's GPU.
void make_current(const Executor& executor);

/// The same for as long as this lives. A new thread must not use it: going back to GPU 0 would open
/// that.
class CurrentDevice {
 public:
  explicit CurrentDevice(const Executor& executor);
  ~CurrentDevice();
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;

 private:
  int before_ = -1;
};

/// The size of a device's last cache.
std::int64_t cache_bytes(const Executor& executor);

/// Host memory that the device copies to and from at full speed. It may outlive Kokkos. Freeing it
/// waits for the device.
std::shared_ptr<std::byte> allocate_pinned(const Executor& executor, std::size_t bytes);

/// Copies in order with the kernels, and does not wait. Each address is in the executor's memory or
/// is pinned.
void copy_in_order(const Executor& executor, void* to, const void* from, std::size_t bytes);

/// Has each wait of an executor for a device end with `check`, for as long as this lives. What
/// gives up work on a stream throws from there, so that its results are not taken for right.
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
