#pragma once

#include <cstdint>

#include <fusedstep/kernels/launch/block.hpp>

#define FUSEDSTEP_HAS_BLOCKS

// The thread block of both launchers for CUDA. Only a CUDA compiler sees this file.
namespace fusedstep::detail {

struct CudaBlock {
  int thread;

  FUSEDSTEP_INLINE static void synchronise() {
#ifdef __CUDA_ARCH__
    __syncthreads();
#endif
  }
};

/// Runs one thread of a block on an item.
template <BlockBody Body>
__device__ __forceinline__ void run_in_block(const Body& body, int thread, std::int64_t item) {
  __shared__ typename Body::Shared shared;
  __builtin_assume(thread >= 0 && thread < Body::block_threads);
  body(CudaBlock{thread}, shared, item);
}

}  // namespace fusedstep::detail
