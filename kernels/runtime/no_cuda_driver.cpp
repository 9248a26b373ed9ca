// Stands in for cuda_driver.cpp in a build without CUDA's runtime.
#include <fusedstep/kernels/runtime/cuda_status.hpp>

namespace fusedstep::detail {

std::string cuda_driver_obstacle() {
  return "this build has no CUDA; build with nvcc on PATH (see docs/gpus.md)";
}

}  // namespace fusedstep::detail
