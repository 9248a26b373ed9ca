// This file is compiled in one unit with the kernels for Kokkos's device. The library refers to
// those only weakly (see launch.hpp), so it is the call of this function that links them.
#include <fusedstep/kernels/runtime/kokkos_device_launcher.hpp>

namespace fusedstep::detail {

std::shared_ptr<DeviceLauncher> launcher_for(const DeviceSpace& space) {
  return std::make_shared<KokkosDeviceLauncher>(space);
}

}  // namespace fusedstep::detail
