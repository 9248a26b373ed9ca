#pragma once

#include <cstdint>

#include <fusedstep/kernels/core/launcher.hpp>
#include <fusedstep/kernels/core/upload_ring.hpp>
#include <fusedstep/kernels/runtime/kokkos_calls.hpp>

#ifdef KOKKOS_ENABLE_CUDA
#include <fusedstep/kernels/runtime/cuda_launcher.hpp>
#endif

namespace fusedstep::detail {

#ifdef KOKKOS_ENABLE_CUDA
/// Kokkos has no calls for pinned copies and events, so those go to its stream through CUDA.
class KokkosStream : public CudaLauncher {
 public:
  explicit KokkosStream(const DeviceSpace& space)
      : CudaLauncher(space.cuda_device(), space.cuda_stream()) {}
};
#else
/// The stream of a HIP or SYCL device. Nothing is pinned for it, so each copy has to wait.
class KokkosStream : public DeviceLauncher {
 public:
  explicit KokkosStream(const DeviceSpace& space)
      : DeviceLauncher(std::make_shared<UploadRing>()), copies_on_(space) {}

  bool can_reach(const void* /*address*/) const override { return true; }
  /// Kokkos does not know the size, so a large one is assumed.
  std::int64_t cache_bytes() const override { return 256 << 20; }

  std::shared_ptr<std::byte> allocate_pinned(std::size_t bytes) override {
    return allocate_on_host(bytes);
  }

  /// Both runtimes tell host from device memory by its address.
  void copy_in_order(void* to, const void* from, std::size_t bytes) override {
    using Memory = DeviceSpace::memory_space;
    using Unmanaged = Kokkos::MemoryTraits<Kokkos::Unmanaged>;
    Kokkos::deep_copy(
        copies_on_, Kokkos::View<char*, Memory, Unmanaged>(static_cast<char*>(to), bytes),
        Kokkos::View<const char*, Memory, Unmanaged>(static_cast<const char*>(from), bytes));
    fence();
  }

  std::unique_ptr<StreamEvent> make_event() override { return std::make_unique<PassedEvent>(); }

 private:
  /// An event follows only copies, and those have ended.
  struct PassedEvent final : StreamEvent {
    void record(DeviceLauncher& /*stream*/) override {}
    void wait() override {}
  };

  DeviceSpace copies_on_;
};
#endif

/// The launcher for an instance of Kokkos's default execution space, where that is a GPU.
class KokkosDeviceLauncher final : public KokkosStream {
 public:
  explicit KokkosDeviceLauncher(const DeviceSpace& space) : KokkosStream(space), space_(space) {}

  const DeviceSpace& space() const { return space_; }

  std::string_view name() const override { return DeviceSpace::name(); }
  Backend backend() const override { return Backend::kokkos_device; }
  int concurrency() const override { return space_.concurrency(); }
  void fence() override { space_.fence("fusedstep"); }

  std::shared_ptr<std::byte> allocate(const std::string& label, std::size_t bytes) override {
    return allocate_view(space_, label, bytes);
  }

 private:
  DeviceSpace space_;
};

}  // namespace fusedstep::detail
