#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <fusedstep/comm/transport.hpp>
#include <fusedstep/suite/job/runtime.hpp>

// GPUs are told apart by their identities and never by their numbers: under SLURM's binding every
// rank has another GPU 0.
namespace fusedstep::suite {

/// One rank of a host.
struct GpuSeeker {
  /// Otherwise it needs a GPU only because Kokkos will not start without one.
  bool computes;
  std::vector<std::string> usable;
};

/// For each rank, a place in its `usable`, if that has any. As many ranks that compute as can be
/// get a GPU of their own, in order where there is a choice. The others get the least used.
std::vector<std::optional<std::size_t>> deal_gpus(std::span<const GpuSeeker> seekers);

/// Takes a GPU's number, and returns why it cannot be used, or nothing.
using OpenGpu = std::function<std::string(int)>;

/// Collective. Returns the number of this rank's GPU, if one of `visible` is usable. One that does
/// not open is given that `fault`, and the choice is made anew.
std::optional<int> choose_gpu(Transport& transport, const std::string& host, bool computes,
                              std::vector<VisibleGpu>& visible, const OpenGpu& open);

/// Why none of these serves.
std::string explain_no_gpu(std::span<const VisibleGpu> visible);

/// Takes the GPU that each rank computes on, or an empty text. Returns a warning if any is shared.
std::string warn_of_sharing(std::span<const std::string> gpus);

}  // namespace fusedstep::suite
