// Stands in for kokkos_runtime.cpp in a build with FUSEDSTEP_KOKKOS=OFF.
#include <fusedstep/suite/job/kokkos_runtime.hpp>

namespace fusedstep::suite {

KokkosRuntime::KokkosRuntime(int /*threads*/, std::optional<int> /*gpu*/) {}

KokkosRuntime::~KokkosRuntime() = default;

bool has_kokkos_tool() { return false; }

bool kokkos_checks_bounds() { return false; }

int kokkos_cuda_architecture() { return 0; }

}  // namespace fusedstep::suite
