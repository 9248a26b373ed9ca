#pragma once

#include <optional>

#include <Kokkos_Core.hpp>

#include <fusedstep/kernels/core/executor.hpp>

#if defined(KOKKOS_ENABLE_CUDA) || defined(KOKKOS_ENABLE_HIP) || defined(KOKKOS_ENABLE_SYCL)
#define FUSEDSTEP_HAS_DEVICE
#endif

namespace fusedstep::detail {

using HostSpace = Kokkos::DefaultHostExecutionSpace;
using DeviceSpace = Kokkos::DefaultExecutionSpace;

/// The instance behind an `Executor`. Exactly one member is set.
struct Space {
  std::optional<HostSpace> host;
  std::optional<DeviceSpace> device;
};

/// Calls `action` with the executor's instance, under its real type.
template <class Action>
auto with_space(const Executor& executor, const Action& action) {
#ifdef FUSEDSTEP_HAS_DEVICE
  if (!executor.on_host()) return action(executor.space().device.value());
#endif
  return action(executor.space().host.value());
}

}  // namespace fusedstep::detail
