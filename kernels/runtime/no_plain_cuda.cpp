// Stands in for plain_cuda.cpp in a build that nvcc has no part in.
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/executor.hpp>
#include <fusedstep/kernels/runtime/cuda_status.hpp>

namespace fusedstep {

std::string detail::plain_cuda_obstacle() { return "has no kernels in this build"; }

Executor Executor::cuda(CUstream_st* /*stream*/, const Tuning& /*tuning*/) {
  detail::refuse("this build has no CUDA launcher; build with nvcc on PATH (see docs/gpus.md)");
}

}  // namespace fusedstep
