#pragma once

#include <optional>
#include <string>

#include <fusedstep/suite/job/device_names.hpp>
#include <fusedstep/suite/job/ranks.hpp>

namespace fusedstep::suite {

/// The device that this rank computes on. It is chosen before Kokkos starts.
struct DeviceChoice {
  Device device = Device::cpu;
  /// The number of the GPU that Kokkos is to use. If there is none, Kokkos chooses.
  std::optional<int> gpu = {};
};

/// Chooses this rank's device from `names`, which is its `--device`. The call is collective, since
/// the ranks of a host divide its GPUs among them.
DeviceChoice choose_device(const Ranks& ranks, const std::string& host, const std::string& names);

/// A summary of the devices of all ranks of a job. It is the same on every rank.
struct JobDevices {
  /// The name of the `Device` that all ranks use, or "mixed".
  std::string kind;
  /// A warning if several ranks use one GPU, and otherwise empty.
  std::string shared_gpu_warning = {};
  /// The transport that `--transport auto` selects: "nccl", "mpi", or "auto" for that of CPUs.
  std::string transport = "auto";
  /// The reason why these ranks cannot use NCCL, or empty if they can.
  std::string nccl_obstacle = {};
  /// Whether any rank uses the emulated GPU.
  bool any_emulated = false;
};

/// Gathers the devices of all ranks. Kokkos must have been initialised. The call is collective.
JobDevices gather_devices(const Ranks& ranks, const std::string& host, Device device,
                          const Executor& executor);

}  // namespace fusedstep::suite
