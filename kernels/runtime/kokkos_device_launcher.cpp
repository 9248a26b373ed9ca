// This file is compiled in one unit with the kernels for Kokkos's device. The library refers to
// those only weakly (see launch.hpp), so it is the call of this function that links them.
#include <atomic>

#include <fusedstep/kernels/runtime/kokkos_device_launcher.hpp>

#ifdef KOKKOS_ENABLE_CUDA
#include <fusedstep/kernels/runtime/cuda_calls.hpp>
#endif

namespace fusedstep::detail {

struct DoNothing {
  KOKKOS_FUNCTION void operator()(int /*index*/) const {}
};

std::shared_ptr<DeviceLauncher> launcher_for(const DeviceSpace& space) {
  auto launcher = std::make_shared<KokkosDeviceLauncher>(space);
#ifdef KOKKOS_ENABLE_CUDA
  // In a unit's first launch, Kokkos copies the addresses of its locks on the default stream, which
  // would break a capture. That launch is therefore made here.
  static std::atomic<bool> has_launched = false;
  if (!launcher->is_capturing() && !has_launched.exchange(true)) {
    const OnCudaDevice current(space.cuda_device());
    Kokkos::parallel_for("fusedstep::first_launch", Kokkos::RangePolicy<DeviceSpace>(space, 0, 1),
                         DoNothing{});
  }
#endif
  return launcher;
}

}  // namespace fusedstep::detail
