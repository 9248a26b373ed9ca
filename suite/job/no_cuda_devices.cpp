// Stands in for cuda_devices.cpp in a build without CUDA's runtime.
#include <stdexcept>

#include <fusedstep/suite/job/cuda_devices.hpp>

namespace fusedstep::suite {

std::vector<VisibleGpu> visible_gpus() { return {}; }

bool driver_may_have_gpu() { return false; }

std::string open_gpu(int /*number*/) { return "needs a build with CUDA"; }

void close_gpu() {}

CUstream_st* create_stream() { throw std::logic_error("this build has no CUDA"); }

Gpu current_gpu() { throw std::logic_error("this build has no CUDA"); }

}  // namespace fusedstep::suite
