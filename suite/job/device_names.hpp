#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fusedstep::suite {

/// The kind of device that a rank computes on.
enum class Device : std::uint8_t { cpu, gpu, emulated };

std::string_view to_string(Device device);

/// Returns the device that the `--device` list `names` gives to the rank that is number
/// `local_rank` on its host. The last name applies to all further ranks, so "gpu,cpu" gives rank 0
/// a GPU and all others a CPU. It returns nothing for "auto".
std::optional<Device> device_in(const std::string& names, int local_rank);

/// One row of `fusedstep info`: whether this build has a back end, and how well that is tested.
struct BackendStatus {
  std::string_view name;
  std::string status;
};

/// Returns all such rows. `kokkos_backends` is a list such as "CUDA;OPENMP".
std::vector<BackendStatus> backend_statuses(std::string_view kokkos_backends, bool has_nccl);

}  // namespace fusedstep::suite
