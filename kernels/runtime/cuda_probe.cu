#include <fusedstep/kernels/runtime/cuda_probe.hpp>

namespace fusedstep::detail {

__global__ void do_nothing() {}

const void* cuda_probe_kernel() { return reinterpret_cast<const void*>(&do_nothing); }

}  // namespace fusedstep::detail
