// The launcher for Kokkos's host execution space, and the library's other calls to Kokkos.
#include <stdexcept>
#include <utility>

#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/core/launcher.hpp>
#include <fusedstep/kernels/core/region.hpp>
#include <fusedstep/kernels/runtime/kokkos_calls.hpp>

#ifdef KOKKOS_ENABLE_CUDA
#include <fusedstep/kernels/runtime/cuda_launcher.hpp>
#endif

namespace fusedstep {
namespace detail {
namespace {

class KokkosHostLauncher final : public HostLauncher {
 public:
  explicit KokkosHostLauncher(HostSpace space) : space_(std::move(space)) {
#ifdef KOKKOS_ENABLE_CUDA
    DeviceMemory::is_cudas = &is_cuda_device_memory;  // Kokkos has started CUDA already.
#endif
  }

  std::string_view name() const override { return HostSpace::name(); }
  int concurrency() const override { return space_.concurrency(); }
  void fence() override { space_.fence("fusedstep"); }

  std::shared_ptr<std::byte> allocate(const std::string& label, std::size_t bytes) override {
    return allocate_view(space_, label, bytes);
  }

  void parallel_for(const Loop& loop) override {
    run(Policy(space_, 0, loop.count), loop);
#ifdef KOKKOS_ENABLE_HPX
    fence();  // The launches of Kokkos's other host back ends wait by themselves.
#endif
  }

  void run_on_threads(const Loop& loop) override {
    run(Policy(space_, 0, loop.count, Kokkos::ChunkSize(1)), loop);
    fence();
  }

  bool is_profiled() const override { return Kokkos::Tools::profileLibraryLoaded(); }

 private:
  using Policy = Kokkos::RangePolicy<HostSpace, Kokkos::IndexType<std::int64_t>>;

  static void run(const Policy& policy, const Loop& loop) {
    Kokkos::parallel_for(kokkos_label(loop.label), policy,
                         [loop](std::int64_t index) { loop.call(loop.context, index); });
  }

  HostSpace space_;
};

void require_kokkos() {
  if (!Kokkos::is_initialized()) throw std::logic_error("Kokkos has not been initialised");
}

}  // namespace

std::shared_ptr<HostLauncher> launcher_for(const HostSpace& space) {
  return std::make_shared<KokkosHostLauncher>(space);
}

Executor any_host_executor(const Tuning& tuning) {
  return Kokkos::is_initialized() ? Executor::host(tuning) : Executor::openmp(tuning);
}

bool Region::begin(const char* name) {
  if (!Kokkos::Tools::profileLibraryLoaded()) return false;
  Kokkos::Tools::pushRegion(name);
  return true;
}

void Region::end() { Kokkos::Tools::popRegion(); }

}  // namespace detail

template <class ExecutionSpace, class>
Executor::Executor(const ExecutionSpace& space, const Tuning& tuning)
    : Executor(detail::launcher_for(space), tuning) {}

template Executor::Executor(const detail::HostSpace&, const Tuning&);
#ifdef FUSEDSTEP_KOKKOS_HAS_GPU
template Executor::Executor(const detail::DeviceSpace&, const Tuning&);
#endif

Executor Executor::host(const Tuning& tuning) {
  detail::require_kokkos();
  return {detail::HostSpace(), tuning};
}

Executor Executor::preferred(const Tuning& tuning) {
  detail::require_kokkos();
  return {detail::DeviceSpace(), tuning};
}

}  // namespace fusedstep
