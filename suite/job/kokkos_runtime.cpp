#include <algorithm>

#include <Kokkos_Core.hpp>

#include <fusedstep/suite/job/kokkos_runtime.hpp>

namespace fusedstep::suite {

KokkosRuntime::KokkosRuntime(int threads, std::optional<int> gpu) {
  Kokkos::InitializationSettings settings;
  // The program gives its own warnings about binding.
  settings.set_num_threads(threads).set_disable_warnings(true);
  if (gpu) settings.set_device_id(*gpu);
  Kokkos::initialize(settings);
}

KokkosRuntime::~KokkosRuntime() { Kokkos::finalize(); }

bool has_kokkos_tool() { return Kokkos::Tools::profileLibraryLoaded(); }

bool kokkos_checks_bounds() {
#ifdef KOKKOS_ENABLE_DEBUG_BOUNDS_CHECK
  return true;
#else
  return false;
#endif
}

int kokkos_cuda_architecture() {
#ifdef __CUDA_ARCH_LIST__
  return std::min({__CUDA_ARCH_LIST__}) / 10;
#else
  return 0;
#endif
}

}  // namespace fusedstep::suite
