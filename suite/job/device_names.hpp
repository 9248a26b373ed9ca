#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fusedstep::suite {

/// What a rank computes on.
enum class Device : std::uint8_t { cpu, gpu, emulated };

std::string_view to_string(Device device);

/// What `--device` gives the rank that is number `local_rank` on its host. Of a list, the last name
/// holds for all further ranks. `has_gpu_backend` says what "auto" is.
Device device_in(const std::string& names, int local_rank, bool has_gpu_backend);

/// Where one way to compute stands in this build.
struct BackendStatus {
  std::string_view name;
  std::string status;
};

/// `kokkos_backends` is a list such as "CUDA;OPENMP".
std::vector<BackendStatus> backend_statuses(std::string_view kokkos_backends, bool has_nccl);

}  // namespace fusedstep::suite
