#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <fusedstep/comm/transport.hpp>
#include <fusedstep/suite/job/cuda_devices.hpp>

// Assigns the GPUs of a host to its ranks. GPUs are compared by their UUIDs and never by their
// numbers, since under SLURM's binding each rank sees a different GPU as number 0.
namespace fusedstep::suite {

/// What one rank of a host asks for.
struct GpuRequest {
  /// False for a rank that computes on its CPU, and needs a GPU only for Kokkos to start.
  bool computes;
  /// The UUIDs of the GPUs that the rank can use.
  std::vector<std::string> usable;
};

/// Returns for each rank an index into its `usable`, or nothing if that is empty. As many computing
/// ranks as possible get a GPU of their own, in rank order where there is a choice. Each other rank
/// gets the GPU that has the fewest ranks so far.
std::vector<std::optional<std::size_t>> assign_gpus(std::span<const GpuRequest> requests);

/// Opens the GPU with some number. Returns the reason if that fails, and otherwise an empty string.
using OpenGpu = std::function<std::string(int)>;

/// Assigns and opens this rank's GPU, and returns its index in `visible`, or nothing if none is
/// usable. If a GPU does not open, its `fault` is set and the assignment is repeated. The call is
/// collective.
std::optional<int> choose_gpu(Transport& transport, const std::string& host, bool computes,
                              std::vector<VisibleGpu>& visible, const OpenGpu& open);

/// The values of KOKKOS_DEVICE_ID and KOKKOS_VISIBLE_DEVICES, where they are set.
struct KokkosGpuVariables {
  std::optional<std::string> device_id, visible_devices;
};

/// Gives a fault to each GPU that these variables exclude, so that the plain launcher follows them
/// as Kokkos does. `visible_devices` lists CUDA's numbers, and `device_id` is an index into that.
/// @throws std::invalid_argument if a value is not the number of a GPU.
void rule_out_by_variables(const KokkosGpuVariables& told, std::vector<VisibleGpu>& visible);

/// Lists the faults of these GPUs, for the error that none is usable.
std::string explain_no_gpu(std::span<const VisibleGpu> visible);

/// Returns a warning if several ranks use one GPU, and otherwise an empty string. `gpus` names each
/// rank's GPU, and is empty for a rank without one.
std::string warn_of_sharing(std::span<const std::string> gpus);

/// The GPUs that one rank has access to.
struct RankGpus {
  std::string host;
  /// The UUID of the GPU that it computes on, or empty if it computes on none.
  std::string used;
  /// The UUIDs of all GPUs that it can see.
  std::vector<std::string> visible;
  /// The GPUs' files in /dev that it may open.
  std::vector<std::string> device_files;
};

/// Returns a warning if a rank is kept from the GPU of another rank on its host, as it is by the
/// control groups of SLURM's `--gpus-per-task`, and otherwise an empty string. Two ranks that may
/// open the same files differ only in `CUDA_VISIBLE_DEVICES`, and can still map each other's
/// memory.
std::string warn_of_isolation(std::span<const RankGpus> ranks);

}  // namespace fusedstep::suite
