#pragma once

#include <cstdint>

#include <fusedstep/kernels/launch/cuda_block.hpp>
#include <fusedstep/kernels/launch/launch.hpp>
#include <fusedstep/kernels/launch/warp_wave.hpp>

// Launches a kernel's body as a plain CUDA kernel. Only nvcc compiles this file.
namespace fusedstep::detail {

using ThisBackend = PlainCuda;

/// Gives each item a warp. The size of a block is chosen at run time.
template <class Body>
__global__ void __launch_bounds__(max_team_threads, 1)
    warp_per_item([[maybe_unused]] const __grid_constant__ Body body,
                  [[maybe_unused]] std::int64_t items) {
#ifdef __CUDA_ARCH__
  const std::int64_t item = std::int64_t{blockIdx.x} * (blockDim.x / lanes) + threadIdx.x / lanes;
  if (item < items) body(WarpWave{static_cast<int>(threadIdx.x % lanes)}, item);
#endif
}

/// Gives each item a block.
template <class Body>
__global__ void __launch_bounds__(Body::block_threads, 1)
    block_per_item(const __grid_constant__ Body body, std::int64_t /*items*/) {
  run_in_block(body, static_cast<int>(threadIdx.x), blockIdx.x);
}

template <class Body>
CudaKernel cuda_kernel_of(const Body& body) {
  require_launchable<Body>();
  CudaKernel kernel{.body = &body};
  if constexpr (BlockBody<Body>) {
    kernel.entry = reinterpret_cast<const void*>(&block_per_item<Body>);
    kernel.block_threads = Body::block_threads;
  } else {
    kernel.entry = reinterpret_cast<const void*>(&warp_per_item<Body>);
    kernel.has_teams = TeamBody<Body>;
  }
  return kernel;
}

template <class Args>
void run(PlainCuda /*backend*/, const Work& work, const Args& args) {
  with_body(args, [&](const auto& body) { launch_on_cuda(work, cuda_kernel_of(body)); });
}

}  // namespace fusedstep::detail
