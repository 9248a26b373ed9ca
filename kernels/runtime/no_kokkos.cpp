// Stands in for kokkos_launcher.cpp in a build with FUSEDSTEP_KOKKOS=OFF.
#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/core/region.hpp>

namespace fusedstep {

Executor Executor::host(const Tuning& tuning) { return openmp(tuning); }

Executor Executor::preferred(const Tuning& tuning) { return openmp(tuning); }

Executor detail::any_host_executor(const Tuning& tuning) { return Executor::openmp(tuning); }

bool detail::Region::begin(const char* /*name*/) { return false; }

void detail::Region::end() {}

}  // namespace fusedstep
