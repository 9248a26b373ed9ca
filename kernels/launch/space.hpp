#pragma once

#include <optional>

#include <Kokkos_Core.hpp>

#include <fusedstep/kernels/core/executor.hpp>
#include <fusedstep/kernels/launch/has_device.hpp>

namespace fusedstep::detail {

using HostSpace = Kokkos::DefaultHostExecutionSpace;
using DeviceSpace = Kokkos::DefaultExecutionSpace;

/// The Kokkos instance behind an `Executor`. Exactly one member is set. The emulated GPU sets
/// `host`.
struct Space {
  std::optional<HostSpace> host;
  std::optional<DeviceSpace> device;
};

/// Calls `action` with the executor's instance, under its real type.
template <class Action>
auto with_space(const Executor& executor, const Action& action) {
#ifdef FUSEDSTEP_HAS_DEVICE
  if (executor.space().device) return action(executor.space().device.value());
#endif
  return action(executor.space().host.value());
}

template <class ToMemory, class FromMemory>
void copy_on_device(const Executor& executor, void* to, const void* from, std::size_t bytes) {
  using Unmanaged = Kokkos::MemoryTraits<Kokkos::Unmanaged>;
  Kokkos::deep_copy(
      executor.space().device.value(),
      Kokkos::View<char*, ToMemory, Unmanaged>(static_cast<char*>(to), bytes),
      Kokkos::View<const char*, FromMemory, Unmanaged>(static_cast<const char*>(from), bytes));
}

}  // namespace fusedstep::detail
