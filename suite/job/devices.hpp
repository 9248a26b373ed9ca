#pragma once

#include <optional>
#include <string>

#include <fusedstep/suite/job/device_names.hpp>
#include <fusedstep/suite/job/ranks.hpp>

namespace fusedstep::suite {

/// What this rank has chosen before Kokkos starts.
struct DeviceChoice {
  Device device = Device::cpu;
  /// For Kokkos to take. Without one, it chooses.
  std::optional<int> gpu = {};
};

/// Collective. `names` is this rank's `--device`.
DeviceChoice choose_device(const Ranks& ranks, const std::string& host, const std::string& names);

/// What the ranks of a job compute on. It is the same on all.
struct Fleet {
  /// A `Device`'s name, or "mixed".
  std::string kind;
  /// A warning, if ranks share a GPU.
  std::string sharing;
  /// What `--transport auto` stands for: "nccl", "mpi", or "auto" for what CPUs use.
  std::string transport;
  /// Why NCCL cannot join these ranks, if so.
  std::string against_nccl;
  bool emulates;  ///< Whether any rank does.
};

/// Collective, once Kokkos runs.
Fleet survey_fleet(const Ranks& ranks, const std::string& host, Device device,
                   const Executor& executor);

}  // namespace fusedstep::suite
