#pragma once

#include <optional>

// The program's own calls to Kokkos. They are kept here so that few files need the device compiler.
// A build without Kokkos has no_kokkos_runtime.cpp in their place.
namespace fusedstep::suite {

/// Keeps Kokkos initialised for its lifetime.
class KokkosRuntime {
 public:
  /// If `gpu` is empty, a Kokkos with a GPU back end chooses one itself.
  KokkosRuntime(int threads, std::optional<int> gpu);
  ~KokkosRuntime();
  KokkosRuntime(const KokkosRuntime&) = delete;
  KokkosRuntime& operator=(const KokkosRuntime&) = delete;
};

bool has_kokkos_tool();
bool kokkos_checks_bounds();

/// Returns the oldest compute capability that Kokkos's CUDA kernels run on, such as 90, or 0 if
/// that is not known.
int kokkos_cuda_architecture();

}  // namespace fusedstep::suite
