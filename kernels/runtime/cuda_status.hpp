#pragma once

#include <string>

// Says what keeps this process from using CUDA. Each function returns an empty string if nothing
// does.
namespace fusedstep::detail {

/// Returns a sentence if the build lacks CUDA, if the driver is missing or too old, or if there is
/// no GPU. It loads the driver, but creates no context on any GPU.
std::string cuda_driver_obstacle();

/// Returns why the calling thread's current GPU cannot run the kernels of `Executor::cuda`, in
/// words that follow the GPU's name. It creates a context on that GPU.
std::string plain_cuda_obstacle();

}  // namespace fusedstep::detail
