#pragma once

#include <cstdint>

// All code that kernels run must be inlined. That is faster, and it keeps the linker from choosing
// one instruction set's copy of a helper for every caller.
//
//   FUSEDSTEP_INLINE          marks a function that kernels call.
//   FUSEDSTEP_INLINE_LAMBDA   marks a lambda that kernels call.
//   FUSEDSTEP_KERNEL_ENTRY    marks the function from which a CPU enters a kernel's body.
//   FUSEDSTEP_SHARED_LOOP     marks a loop that several kernels call. A CPU does not inline it, so
//                             it is compiled only once. It must be a template over the wave, so
//                             that each instruction set's copy has its own symbol.
//
// GCC optimises nested `always_inline` functions again at each level. Flattening the entry gives
// equally fast code and compiles sooner, so only the other compilers get that attribute. The
// emulated GPU is never timed, and leaves inlining to the compiler.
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
// `FUSEDSTEP_UNROLL` unrolls on a CPU too. It is for a long body that is repeated for a few
// vectors.
#if defined(FUSEDSTEP_SIMD_BACKEND)
#define FUSEDSTEP_UNROLL _Pragma("GCC unroll 16")
#else
#define FUSEDSTEP_UNROLL FUSEDSTEP_UNROLL_ON_DEVICE
#endif

namespace fusedstep::detail {

FUSEDSTEP_INLINE constexpr std::int64_t ceil_div(std::int64_t value, std::int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

/// Returns base^exponent by repeated squaring, since the bits of `pow` differ between C libraries.
FUSEDSTEP_INLINE double power(double base, std::int64_t exponent) {
  double result = 1;
  for (; exponent > 0; exponent >>= 1) {
    if ((exponent & 1) != 0) result *= base;
    base *= base;
  }
  return result;
}

}  // namespace fusedstep::detail
