#pragma once

#include <string>

#include <fusedstep/suite/job/device_choice.hpp>
#include <fusedstep/suite/job/ranks.hpp>

namespace fusedstep::suite {

/// Chooses this rank's device and launcher, and opens its GPU. The call is collective, since the
/// ranks of a host divide its GPUs among them.
/// @param devices The value of `--device`.
/// @param launcher The value of `--kernel-launcher`.
DeviceChoice choose_device(const Ranks& ranks, const std::string& host, const std::string& devices,
                           const std::string& launcher);

/// Returns the choice that a rank is expected to make, without looking for a GPU. The device "auto"
/// counts as the CPU.
DeviceChoice planned_choice(const std::string& devices, const std::string& launcher,
                            int local_rank);

/// A summary of the devices of all ranks of a job. It is the same on every rank.
struct JobDevices {
  /// The name of the `Device` that all ranks use, or "mixed".
  std::string kind;
  /// The name of the `KernelLauncher` that all ranks use, or "mixed".
  std::string launcher;
  /// A warning if several ranks use one GPU, and otherwise empty.
  std::string shared_gpu_warning = {};
  /// A warning if the ranks of a host are kept from each other's GPUs, and otherwise empty.
  std::string isolated_gpus_warning = {};
  /// Whether a GPU's bytes go through host memory even if MPI takes CUDA pointers.
  bool always_stages = false;
  /// The transport that `--transport auto` selects: "nccl", "mpi", or "auto" for that of CPUs.
  std::string transport = "auto";
  /// The reason why these ranks cannot use NCCL, or empty if they can.
  std::string nccl_obstacle = {};
  /// A warning if the ranks would use NCCL but cannot load it, and otherwise empty.
  std::string nccl_warning = {};
  /// Whether any rank uses the emulated GPU.
  bool any_emulated = false;
};

/// Gathers the devices of all ranks. The call is collective.
JobDevices gather_devices(const Ranks& ranks, const std::string& host, const DeviceChoice& choice,
                          const Executor& executor);

}  // namespace fusedstep::suite
