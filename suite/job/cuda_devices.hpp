#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <fusedstep/kernels/core/executor.hpp>

// The program's own calls to CUDA. A build without CUDA's runtime has no_cuda_devices.cpp in their
// place.
namespace fusedstep::suite {

/// A CUDA device that this process can see, as it is known before it is opened.
struct VisibleGpu {
  std::string name, id;
  std::string fault = {};  ///< The reason why it cannot be used, if one is known.
  int architecture = 0;    ///< Its compute capability, such as 90.
};

/// Returns the GPUs in the order of CUDA's numbers, or none if `detail::cuda_driver_obstacle` names
/// an obstacle. It creates no context.
std::vector<VisibleGpu> visible_gpus();

/// Returns whether NVIDIA's driver is installed and has a GPU, or fails for another reason than the
/// lack of one. It also answers for a driver that is too old for this build.
bool driver_may_have_gpu();

/// Makes a GPU the current device, and creates a context on it. Returns the reason if that fails,
/// and otherwise an empty string.
std::string open_gpu(int number);
/// Destroys this process's context on the current device, so that another process can have the GPU.
void close_gpu();

/// Creates a stream on the current device that does not wait for the default stream. It lasts until
/// the process ends, since the ranks' transport outlives a job and may keep the job's executor.
CUstream_st* create_stream();

/// The GPU that this rank has opened.
struct Gpu {
  std::string name, id;
  std::string bus;      ///< The PCI address, which all MIG slices of a GPU have in common.
  int driver, runtime;  ///< Versions of CUDA, such as 13000.
  std::int64_t bytes, free_bytes;

  std::string label(const std::string& host) const {
    return "GPU " + id.substr(0, 8) + " of " + host;
  }
};

/// Describes the current device, which must be open.
Gpu current_gpu();

}  // namespace fusedstep::suite
