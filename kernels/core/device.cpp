#include <cstring>
#include <mutex>
#include <stdexcept>
#include <utility>

#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/software_device.hpp>
#include <fusedstep/kernels/launch/space.hpp>

namespace fusedstep::detail {
namespace {

/// The cache size that is assumed for a device that cannot be asked.
constexpr std::int64_t large_cache_bytes = 256 << 20;

struct FenceChecks {
  std::mutex mutex;
  std::list<std::function<void()>> all;
};

/// The list is never destroyed, since a check may belong to an object that is static too.
FenceChecks& fence_checks() {
  static auto* const checks = new FenceChecks;
  return *checks;
}

#ifdef KOKKOS_ENABLE_CUDA
void check_cuda(cudaError_t code, const char* call) {
  if (code != cudaSuccess)
    throw std::runtime_error(concat(call, " failed: ", cudaGetErrorString(code)));
}

const Kokkos::Cuda& cuda_of(const Executor& executor) { return executor.space().device.value(); }
#endif

}  // namespace

bool has_cuda() {
#ifdef KOKKOS_ENABLE_CUDA
  return true;
#else
  return false;
#endif
}

bool is_cuda(const Executor& executor) { return executor.name() == "Cuda"; }

void* cuda_stream([[maybe_unused]] const Executor& executor) {
#ifdef KOKKOS_ENABLE_CUDA
  if (is_cuda(executor)) return cuda_of(executor).cuda_stream();
#endif
  return nullptr;
}

void make_current([[maybe_unused]] const Executor& executor) {
#ifdef KOKKOS_ENABLE_CUDA
  if (is_cuda(executor))
    check_cuda(cudaSetDevice(cuda_of(executor).cuda_device()), "cudaSetDevice");
#endif
}

CurrentDevice::CurrentDevice(const Executor& executor) {
#ifdef KOKKOS_ENABLE_CUDA
  if (is_cuda(executor)) check_cuda(cudaGetDevice(&before_), "cudaGetDevice");
#endif
  make_current(executor);
}

CurrentDevice::~CurrentDevice() {
  if (before_ < 0) return;
#ifdef KOKKOS_ENABLE_CUDA
  cudaSetDevice(before_);
#endif
}

std::int64_t cache_bytes(const Executor& executor) {
#ifdef KOKKOS_ENABLE_CUDA
  if (is_cuda(executor)) return cuda_of(executor).cuda_device_prop().l2CacheSize;
#endif
  return executor.is_emulated() ? software_device().cache_bytes() : large_cache_bytes;
}

std::shared_ptr<std::byte> allocate_pinned(const Executor& executor, std::size_t bytes) {
#ifdef KOKKOS_ENABLE_CUDA
  if (is_cuda(executor)) {
    const CurrentDevice device(executor);
    void* pinned = nullptr;
    check_cuda(cudaHostAlloc(&pinned, bytes, cudaHostAllocPortable), "cudaHostAlloc");
    return {static_cast<std::byte*>(pinned),
            [ordinal = cuda_of(executor).cuda_device()](void* freed) {
              int before = ordinal;
              cudaGetDevice(&before);
              cudaSetDevice(ordinal);
              cudaDeviceSynchronize();
              cudaFreeHost(freed);
              cudaSetDevice(before);
            }};
  }
#endif
  if (executor.is_emulated()) return software_device().allocate_pinned(bytes);
  return {new std::byte[bytes], std::default_delete<std::byte[]>()};
}

void copy_in_order(const Executor& executor, void* to, const void* from, std::size_t bytes) {
  if (bytes == 0) return;
  if (executor.on_host()) {
    std::memcpy(to, from, bytes);
  } else if (executor.is_emulated()) {
    software_device().copy_in_order(to, from, bytes);
  } else {
#ifdef KOKKOS_ENABLE_CUDA
    const CurrentDevice device(executor);
    check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, cuda_of(executor).cuda_stream()),
               "cudaMemcpyAsync");
#else
    // HIP and SYCL tell host from device memory by its address. `allocate_pinned` does not pin for
    // them, so this copy has to wait.
    copy_on_device<DeviceSpace::memory_space, DeviceSpace::memory_space>(executor, to, from, bytes);
    executor.fence();
#endif
  }
}

FenceCheck::FenceCheck(std::function<void()> check) {
  const std::scoped_lock lock(fence_checks().mutex);
  place_ = fence_checks().all.insert(fence_checks().all.end(), std::move(check));
}

FenceCheck::~FenceCheck() {
  const std::scoped_lock lock(fence_checks().mutex);
  fence_checks().all.erase(place_);
}

void FenceCheck::run_all() {
  const std::scoped_lock lock(fence_checks().mutex);
  for (const auto& check : fence_checks().all) check();
}

}  // namespace fusedstep::detail
