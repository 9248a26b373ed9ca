#pragma once

#include <cstdint>
#include <type_traits>

#include <fusedstep/kernels/launch/launch.hpp>
#include <fusedstep/kernels/launch/warp_wave.hpp>

// Launches a kernel's body as a plain CUDA kernel. Only nvcc compiles this file.
namespace fusedstep::detail {

using ThisBackend = PlainCuda;

/// Gives each item a warp. The size of a block is chosen at run time.
template <class Body>
__global__ void __launch_bounds__(max_team_size* lanes, 1)
    warp_per_item([[maybe_unused]] const __grid_constant__ Body body,
                  [[maybe_unused]] std::int64_t items) {
#ifdef __CUDA_ARCH__
  const std::int64_t item = std::int64_t{blockIdx.x} * (blockDim.x / lanes) + threadIdx.x / lanes;
  if (item < items) body(WarpWave{static_cast<int>(threadIdx.x % lanes)}, item);
#endif
}

template <class Args>
void run(PlainCuda /*backend*/, const Work& work, const Args& args) {
  with_body(args, [&]<class Body>(const Body& body) {
    static_assert(std::is_trivially_copyable_v<Body>);
    launch_on_cuda(work, {.entry = reinterpret_cast<const void*>(&warp_per_item<Body>),
                          .body = &body,
                          .has_teams = requires { typename Body::HasTeams; }
});
});
}

}  // namespace fusedstep::detail
