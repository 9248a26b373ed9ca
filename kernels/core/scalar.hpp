#pragma once

#include <cstdint>

// Code that kernels run is always inlined. Besides speed, that keeps the linker from choosing one
// instruction set's copy of a helper for every caller.
#if defined(__CUDACC__) || defined(__HIPCC__)
#define FUSEDSTEP_INLINE __host__ __device__ __attribute__((always_inline)) inline
#else
#define FUSEDSTEP_INLINE __attribute__((always_inline)) inline
#endif
#define FUSEDSTEP_INLINE_LAMBDA __attribute__((always_inline))

// On a GPU, an array stays in registers only if the loops over it are unrolled.
#if defined(__CUDA_ARCH__)
#define FUSEDSTEP_UNROLL_ON_DEVICE _Pragma("unroll")
#else
#define FUSEDSTEP_UNROLL_ON_DEVICE
#endif
// The same on a CPU too, for a long body that is repeated for a few vectors.
#if defined(FUSEDSTEP_SIMD_BACKEND)
#define FUSEDSTEP_UNROLL _Pragma("GCC unroll 16")
#else
#define FUSEDSTEP_UNROLL FUSEDSTEP_UNROLL_ON_DEVICE
#endif

namespace fusedstep::detail {

FUSEDSTEP_INLINE constexpr std::int64_t ceil_div(std::int64_t value, std::int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

/// base^exponent by squaring, from the lowest bit up: `pow` differs between C libraries.
FUSEDSTEP_INLINE double power(double base, std::int64_t exponent) {
  double result = 1;
  for (; exponent > 0; exponent >>= 1) {
    if ((exponent & 1) != 0) result *= base;
    base *= base;
  }
  return result;
}

}  // namespace fusedstep::detail
