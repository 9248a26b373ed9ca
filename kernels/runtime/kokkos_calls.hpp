#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include <Kokkos_Core.hpp>

#include <fusedstep/kernels/core/launcher.hpp>

#if defined(KOKKOS_ENABLE_CUDA) || defined(KOKKOS_ENABLE_HIP) || defined(KOKKOS_ENABLE_SYCL)
#define FUSEDSTEP_KOKKOS_HAS_GPU
#endif

// What the launchers for Kokkos's host and for its device have in common.
namespace fusedstep::detail {

using HostSpace = Kokkos::DefaultHostExecutionSpace;
using DeviceSpace = Kokkos::DefaultExecutionSpace;

std::shared_ptr<HostLauncher> launcher_for(const HostSpace& space);
#ifdef FUSEDSTEP_KOKKOS_HAS_GPU
std::shared_ptr<DeviceLauncher> launcher_for(const DeviceSpace& space);
#endif

/// Returns a label as the `std::string` that Kokkos takes, without allocating in each launch.
inline const std::string& kokkos_label(const char* text) {
  // Kokkos copies a label, which allocates unless it is short, and only a tool would read it.
  thread_local std::string label;
  return label.assign(Kokkos::Tools::profileLibraryLoaded() ? text : "fusedstep");
}

/// Returns uninitialised memory in a view, which Kokkos's tools show under `label`.
template <class ExecutionSpace>
std::shared_ptr<std::byte> allocate_view(const ExecutionSpace& space, const std::string& label,
                                         std::size_t bytes) {
  using Bytes = Kokkos::View<char*, typename ExecutionSpace::memory_space>;
  const auto view =
      std::make_shared<Bytes>(Kokkos::view_alloc(space, Kokkos::WithoutInitializing, label), bytes);
  return {view, reinterpret_cast<std::byte*>(view->data())};
}

}  // namespace fusedstep::detail
