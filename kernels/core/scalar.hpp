#pragma once

#include <cfloat>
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

namespace fusedstep::detail {

FUSEDSTEP_INLINE constexpr std::int64_t ceil_div(std::int64_t value, std::int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

FUSEDSTEP_INLINE float magnitude(float x) { return __builtin_fabsf(x); }

/// The same for a vector of floats.
template <class Vector>
FUSEDSTEP_INLINE Vector magnitude(Vector x) {
  using Bits = decltype(x < 0.0F);
  return reinterpret_cast<Vector>(reinterpret_cast<Bits>(x) & INT32_MAX);
}

/// Zero for a subnormal, whatever the processor's mode. `Value` is float or a vector of floats.
template <class Value>
FUSEDSTEP_INLINE Value flush_subnormal(Value x) {
  return magnitude(x) < FLT_MIN ? Value{} : x;
}

/// Coupled weight decay. None is added at all for a decay of 0, so an infinite weight stays one.
FUSEDSTEP_INLINE float add_decay(float grad, float decay, float param) {
  return decay != 0 ? grad + decay * param : grad;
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
