#pragma once

#include <string>
#include <vector>

#include <fusedstep/suite/job/device_choice.hpp>

// Finds out what GPUs this process really has, for the rules of device_choice.hpp.
namespace fusedstep::suite {

/// Lists the GPUs that could serve a request, and opens none. It does not start CUDA for a request
/// that needs no GPU.
/// @throws std::invalid_argument if one of Kokkos's variables has a bad value.
GpuSurvey survey_gpus(const DeviceRequest& request);

/// Returns a function that opens a GPU, and checks that the request's launcher has kernels for it.
OpenGpu gpu_opener(const DeviceRequest& request);

/// Returns those of the files /dev/nvidia0, /dev/nvidia1 and so on that this process may use. A
/// control group or a container narrows them, and `CUDA_VISIBLE_DEVICES` does not.
std::vector<std::string> usable_device_files();

/// Returns whether `CUDA_VISIBLE_DEVICES` is set to hide every GPU.
bool gpus_are_hidden();

}  // namespace fusedstep::suite
