#pragma once

#include <cstdint>

// Code that kernels run is inlined. Besides speed, that keeps the linker from choosing one
// instruction set's copy of a helper for every caller.
//
//   FUSEDSTEP_INLINE, FUSEDSTEP_INLINE_LAMBDA   mark such a function or lambda
//   FUSEDSTEP_KERNEL_ENTRY    marks the function from which a CPU enters a kernel's body
//   FUSEDSTEP_SHARED_LOOP     marks a loop that a CPU's kernels call, so that it is compiled once.
//                             It must be a template over the wave, to have a symbol for each.
//
// GCC optimises a nest of `always_inline` functions anew at each level, and flattening the entry
// gives code as fast in less time. The emulated GPU is never timed, and inlines what it likes.
#if defined(__CUDACC__) || defined(__HIPCC__)
#define FUSEDSTEP_INLINE_LAMBDA __attribute__((always_inline))
#define FUSEDSTEP_INLINE __host__ __device__ FUSEDSTEP_INLINE_LAMBDA inline
#define FUSEDSTEP_KERNEL_ENTRY
#define FUSEDSTEP_SHARED_LOOP FUSEDSTEP_INLINE
#else
#if defined(FUSEDSTEP_EMULATED_WARPS) || !defined(__clang__)
#define FUSEDSTEP_INLINE_LAMBDA
#else
#define FUSEDSTEP_INLINE_LAMBDA __attribute__((always_inline))
#endif
#define FUSEDSTEP_INLINE FUSEDSTEP_INLINE_LAMBDA inline
#define FUSEDSTEP_KERNEL_ENTRY __attribute__((flatten))
#define FUSEDSTEP_SHARED_LOOP __attribute__((noinline, flatten))
#endif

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
