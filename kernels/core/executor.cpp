#include <cstring>
#include <new>
#include <tuple>
#include <type_traits>
#include <vector>

#include <fusedstep/kernels/core/buffer.hpp>
#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/executor.hpp>
#include <fusedstep/kernels/core/region.hpp>
#include <fusedstep/kernels/core/software_device.hpp>
#include <fusedstep/kernels/launch/space.hpp>

namespace fusedstep {
namespace {

using detail::copy_on_device;
using detail::DeviceSpace;
using detail::HostSpace;
using detail::software_device;

constexpr std::int64_t host_chunk_size = 16384;
constexpr std::int64_t device_chunk_size = 256;
constexpr std::int64_t max_chunk_size = 1 << 30;

std::int64_t choose_chunk_size(std::int64_t wanted, bool on_host) {
  if (wanted == 0) return on_host ? host_chunk_size : device_chunk_size;
  if (wanted < 0 || wanted % 32 != 0 || wanted > max_chunk_size) {
    detail::refuse("chunk size ", wanted, " is not a multiple of 32 from 32 to ", max_chunk_size);
  }
  return wanted;
}

Tuning validated_tuning(Tuning tuning, bool on_host) {
  const std::int64_t prefetch =
      tuning.prefetch_bytes == Tuning::automatic ? 0 : tuning.prefetch_bytes;
  for (const auto& [name, value, most] : {std::tuple{"threads", tuning.threads, 65536},
                                          {"prefetch", prefetch, 65536},
                                          {"team size", tuning.team_size, detail::max_team_size}}) {
    if (value < 0 || value > most) detail::refuse(name, ' ', value, " is not from 0 to ", most);
  }
  tuning.chunk_size = choose_chunk_size(tuning.chunk_size, on_host);
  return tuning;
}

detail::Backend choose_backend(const std::string& simd, bool on_host) {
  if (on_host) return detail::select_backend(simd);
  if (simd != "auto" && simd != "portable") {
    detail::refuse("simd '", simd, "' does not apply to a GPU; choose from auto, portable");
  }
  return detail::Backend::portable;
}

void require_kokkos() {
  if (!Kokkos::is_initialized()) throw std::logic_error("Kokkos has not been initialised");
}

}  // namespace

template <class ExecutionSpace, class>
Executor::Executor(const ExecutionSpace& space, const Tuning& tuning)
    : on_host_(std::is_same_v<ExecutionSpace, HostSpace>),
      backend_(choose_backend(tuning.simd, on_host_)),
      tuning_(validated_tuning(tuning, on_host_)) {
  auto held = std::make_shared<detail::Space>();
  if constexpr (std::is_same_v<ExecutionSpace, HostSpace>) {
    held->host = space;
  } else {
    held->device = space;
  }
  space_ = std::move(held);
}

template Executor::Executor(const HostSpace&, const Tuning&);
#ifdef FUSEDSTEP_HAS_DEVICE
template Executor::Executor(const DeviceSpace&, const Tuning&);
#endif

Executor Executor::host(const Tuning& tuning) {
  require_kokkos();
  return {HostSpace(), tuning};
}

Executor Executor::preferred(const Tuning& tuning) {
  require_kokkos();
  return {DeviceSpace(), tuning};
}

Executor Executor::on_software_device(detail::SoftwareDevice& device, const Tuning& tuning) {
  choose_backend(tuning.simd, false);  // This refuses an instruction set, as on any GPU.
  Executor executor = host();
  executor.on_host_ = false;
  executor.backend_ = detail::Backend::emulated;
  executor.tuning_ = validated_tuning(tuning, false);
  detail::SoftwareDevice::instance = &device;
  return executor;
}

Executor Executor::with_chunk_size(std::int64_t chunk_size) const {
  Executor copy = *this;
  copy.tuning_.chunk_size = choose_chunk_size(chunk_size, on_host_);
  return copy;
}

Executor Executor::with_tuning(const Tuning& tuning) const {
  Executor copy = *this;
  const detail::Backend backend = choose_backend(tuning.simd, on_host_);
  if (on_host_) copy.backend_ = backend;
  copy.tuning_ = validated_tuning(tuning, on_host_);
  return copy;
}

Executor Executor::for_trials() const {
  Executor copy = *this;
  copy.is_for_trials_ = true;
  return copy;
}

std::string_view Executor::name() const {
  if (is_emulated()) return software_device().name();
  return detail::with_space(*this, [](const auto& space) { return space.name(); });
}

int Executor::concurrency() const {
  return detail::with_space(*this, [](const auto& space) { return space.concurrency(); });
}

bool Executor::can_reach(const void* address) const {
  if (is_emulated()) return software_device().owns(address);
  if (detail::SoftwareDevice::instance != nullptr && software_device().owns(address)) return false;
#ifdef KOKKOS_ENABLE_CUDA
  cudaPointerAttributes attributes{};
  if (cudaPointerGetAttributes(&attributes, address) != cudaSuccess) return on_host_;
  return on_host_ ? attributes.type != cudaMemoryTypeDevice : attributes.devicePointer != nullptr;
#else
  return true;
#endif
}

void Executor::fence() const {
  if (is_emulated()) software_device().fence();
  detail::with_space(*this, [](const auto& space) { space.fence("fusedstep"); });
  if (!on_host_) detail::FenceCheck::run_all();
}

void Executor::upload(void* to, const void* from, std::size_t bytes) const {
  if (bytes == 0) return;
  if (on_host_) {
    std::memcpy(to, from, bytes);
    return;
  }
  if (is_emulated()) {
    software_device().upload(to, from, bytes);
    return;
  }
  copy_on_device<DeviceSpace::memory_space, Kokkos::HostSpace>(*this, to, from, bytes);
#ifdef KOKKOS_ENABLE_CUDA
  // CUDA has staged pageable memory by the time that the copy returns, unless the GPU can read it.
  static const bool is_staged = [] {
    int direct = 1;
    cudaDeviceGetAttribute(&direct, cudaDevAttrPageableMemoryAccess, Kokkos::device_id());
    return direct == 0;
  }();
  cudaPointerAttributes attributes{};
  const bool known = cudaPointerGetAttributes(&attributes, from) == cudaSuccess;
  if (is_staged && known && attributes.type == cudaMemoryTypeUnregistered) return;
#endif
  fence();
}

void Executor::download(void* to, const void* from, std::size_t bytes) const {
  if (bytes == 0) return;
  if (on_host_) {
    std::memcpy(to, from, bytes);
    return;
  }
  if (is_emulated()) {
    software_device().copy_in_order(to, from, bytes);
  } else {
    copy_on_device<Kokkos::HostSpace, DeviceSpace::memory_space>(*this, to, from, bytes);
  }
  fence();
}

detail::Region::Region(const char* name) : is_profiled_(Kokkos::Tools::profileLibraryLoaded()) {
  if (is_profiled_) Kokkos::Tools::pushRegion(name);
}

detail::Region::~Region() {
  if (is_profiled_) Kokkos::Tools::popRegion();
}

std::shared_ptr<std::byte> detail::allocate(const Executor& executor, const std::string& label,
                                            std::size_t bytes) {
  if (executor.is_emulated()) return software_device().allocate(label, bytes);
  if (executor.is_for_trials()) {
    constexpr std::align_val_t cache_line{64};
    return {static_cast<std::byte*>(::operator new(bytes, cache_line)),
            [=](std::byte* freed) { ::operator delete(freed, cache_line); }};
  }
  return with_space(executor, [&]<class ExecutionSpace>(const ExecutionSpace& space) {
    using Bytes = Kokkos::View<char*, typename ExecutionSpace::memory_space>;
    const auto view = std::make_shared<Bytes>(
        Kokkos::view_alloc(space, Kokkos::WithoutInitializing, label), bytes);
    return std::shared_ptr<std::byte>(view, reinterpret_cast<std::byte*>(view->data()));
  });
}

}  // namespace fusedstep
