#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <fusedstep/comm/transport.hpp>
#include <fusedstep/suite/job/runtime.hpp>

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

/// Lists the faults of these GPUs, for the error that none is usable.
std::string explain_no_gpu(std::span<const VisibleGpu> visible);

/// Returns a warning if several ranks use one GPU, and otherwise an empty string. `gpus` names each
/// rank's GPU, and is empty for a rank without one.
std::string warn_of_sharing(std::span<const std::string> gpus);

}  // namespace fusedstep::suite
