#pragma once

#include <cfloat>
#include <cstdint>

#include <fusedstep/kernels/core/scalar.hpp>

#if defined(FUSEDSTEP_SIMD_BACKEND) && defined(__AVX__)
#include <immintrin.h>
#elif defined(FUSEDSTEP_SIMD_BACKEND) && defined(__x86_64__)
#include <emmintrin.h>
#elif defined(FUSEDSTEP_SIMD_BACKEND) && defined(__aarch64__)
#include <arm_neon.h>
#endif

// Element-wise math functions. Each has an overload for one value and, in the builds for an
// instruction set, one for a SIMD vector. A formula that is a template over its `Value` thus
// compiles for both.
namespace fusedstep::detail {

FUSEDSTEP_INLINE std::uint32_t bits_of(float x) { return __builtin_bit_cast(std::uint32_t, x); }
FUSEDSTEP_INLINE float float_of(std::uint32_t bits) { return __builtin_bit_cast(float, bits); }
// The next three functions treat their 32-bit words as signed integers.
FUSEDSTEP_INLINE float to_float(std::uint32_t x) {
  return static_cast<float>(static_cast<std::int32_t>(x));
}
FUSEDSTEP_INLINE std::uint32_t truncate(float x) { return static_cast<std::int32_t>(x); }

FUSEDSTEP_INLINE std::uint32_t shift_right_signed(std::uint32_t x, int bits) {
  return static_cast<std::int32_t>(x) >> bits;
}

FUSEDSTEP_INLINE float abs(float x) { return __builtin_fabsf(x); }
FUSEDSTEP_INLINE double abs(double x) { return __builtin_fabs(x); }
FUSEDSTEP_INLINE float sqrt(float x) { return __builtin_sqrtf(x); }
FUSEDSTEP_INLINE double sqrt(double x) { return __builtin_sqrt(x); }
FUSEDSTEP_INLINE float min_normal(float /*like*/) { return FLT_MIN; }
FUSEDSTEP_INLINE double min_normal(double /*like*/) { return DBL_MIN; }

#ifdef FUSEDSTEP_SIMD_BACKEND
#if defined(__AVX512DQ__)
#define FUSEDSTEP_VECTOR_BYTES 64
#define FUSEDSTEP_X86(operation) _mm512_##operation
#elif defined(__AVX2__)
#define FUSEDSTEP_VECTOR_BYTES 32
#define FUSEDSTEP_X86(operation) _mm256_##operation
#elif defined(__x86_64__)
#define FUSEDSTEP_VECTOR_BYTES 16
#define FUSEDSTEP_X86(operation) _mm_##operation
#elif defined(__aarch64__)
#define FUSEDSTEP_VECTOR_BYTES 16
#define FUSEDSTEP_NEON
#else
#define FUSEDSTEP_VECTOR_BYTES 16
#endif

using FloatVector = float __attribute__((vector_size(FUSEDSTEP_VECTOR_BYTES)));
using DoubleVector = double __attribute__((vector_size(FUSEDSTEP_VECTOR_BYTES)));
using MaskVector = std::int32_t __attribute__((vector_size(FUSEDSTEP_VECTOR_BYTES)));
using BitsVector = std::uint32_t __attribute__((vector_size(FUSEDSTEP_VECTOR_BYTES)));

FUSEDSTEP_INLINE BitsVector bits_of(FloatVector x) { return reinterpret_cast<BitsVector>(x); }
FUSEDSTEP_INLINE FloatVector float_of(BitsVector x) { return reinterpret_cast<FloatVector>(x); }
FUSEDSTEP_INLINE FloatVector to_float(BitsVector x) {
  return __builtin_convertvector(reinterpret_cast<MaskVector>(x), FloatVector);
}
FUSEDSTEP_INLINE BitsVector truncate(FloatVector x) {
  return reinterpret_cast<BitsVector>(__builtin_convertvector(x, MaskVector));
}

FUSEDSTEP_INLINE BitsVector shift_right_signed(BitsVector x, int bits) {
  return reinterpret_cast<BitsVector>(reinterpret_cast<MaskVector>(x) >> bits);
}

FUSEDSTEP_INLINE FloatVector abs(FloatVector x) { return float_of(bits_of(x) & INT32_MAX); }
FUSEDSTEP_INLINE DoubleVector abs(DoubleVector x) {
  return reinterpret_cast<DoubleVector>(reinterpret_cast<decltype(x < 0)>(x) & INT64_MAX);
}
FUSEDSTEP_INLINE float min_normal(FloatVector /*like*/) { return FLT_MIN; }
FUSEDSTEP_INLINE double min_normal(DoubleVector /*like*/) { return DBL_MIN; }

#if FUSEDSTEP_VECTOR_BYTES == 64
// GCC 12 warns of an unset value inside the unmasked forms.
FUSEDSTEP_INLINE FloatVector sqrt(FloatVector x) { return _mm512_maskz_sqrt_ps(0xffff, x); }
FUSEDSTEP_INLINE DoubleVector sqrt(DoubleVector x) { return _mm512_maskz_sqrt_pd(0xff, x); }
FUSEDSTEP_INLINE FloatVector max(FloatVector a, FloatVector b) {
  return _mm512_maskz_max_ps(0xffff, a, b);
}
FUSEDSTEP_INLINE FloatVector min(FloatVector a, FloatVector b) {
  return _mm512_maskz_min_ps(0xffff, a, b);
}
#elif defined(FUSEDSTEP_X86)
FUSEDSTEP_INLINE FloatVector sqrt(FloatVector x) { return FUSEDSTEP_X86(sqrt_ps)(x); }
FUSEDSTEP_INLINE DoubleVector sqrt(DoubleVector x) { return FUSEDSTEP_X86(sqrt_pd)(x); }
// These equal the templates below, which GCC compiles to two instructions if `b` is a constant.
FUSEDSTEP_INLINE FloatVector max(FloatVector a, FloatVector b) {
  return FUSEDSTEP_X86(max_ps)(a, b);
}
FUSEDSTEP_INLINE FloatVector min(FloatVector a, FloatVector b) {
  return FUSEDSTEP_X86(min_ps)(a, b);
}
#elif defined(FUSEDSTEP_NEON)
// NEON's own minimum and maximum treat NaN and -0 differently, so it takes the templates below.
FUSEDSTEP_INLINE FloatVector sqrt(FloatVector x) { return vsqrtq_f32(x); }
FUSEDSTEP_INLINE DoubleVector sqrt(DoubleVector x) { return vsqrtq_f64(x); }
#else
FUSEDSTEP_INLINE FloatVector sqrt(FloatVector x) {
  return FloatVector{sqrt(x[0]), sqrt(x[1]), sqrt(x[2]), sqrt(x[3])};
}
FUSEDSTEP_INLINE DoubleVector sqrt(DoubleVector x) { return DoubleVector{sqrt(x[0]), sqrt(x[1])}; }
#endif
#endif

/// Broadcasts `x` to every lane. It subtracts +0, because adding that would turn -0 into +0.
template <class Value, class Scalar>
FUSEDSTEP_INLINE Value splat(Scalar x) {
  return x - Value{};
}

/// Returns the larger value, or `b` if either is NaN.
template <class Value>
FUSEDSTEP_INLINE Value max(Value a, Value b) {
  return a > b ? a : b;
}

/// Returns the smaller value, or `b` if either is NaN.
template <class Value>
FUSEDSTEP_INLINE Value min(Value a, Value b) {
  return a < b ? a : b;
}

/// Returns `sqrt(x)` for an `x` from 2^-75 to 2^126, and 0 or NaN for 0. It is for a loop that is
/// bound by the divider, and leaves that free where multiply-adds are about as fast.
template <class Value>
FUSEDSTEP_INLINE Value sqrt_without_divider(Value x) {
  return sqrt(x);
}

#if FUSEDSTEP_VECTOR_BYTES == 64
/// The result is correctly rounded for any estimate of 1 / sqrt(x) that is good to 14 bits, so it
/// does not depend on the processor's maker. Let u be the spacing of the floats near the root.
///
/// 1. A Newton step leaves a relative error below 2^-27, which is at most u / 8. It is rounded down
///    to `low`, so the float nearest to the root is `low` or the next one, `high`.
/// 2. The nearest is `high` if x exceeds the square of their midpoint, low * high + u^2 / 4. Both x
///    and low * high are multiples of u^2, so that is the case exactly if x > low * high. A fused
///    multiply-add gives the sign of their difference without error. This is Tuckerman's test.
FUSEDSTEP_INLINE FloatVector sqrt_without_divider(FloatVector x) {
  const FloatVector estimate = _mm512_maskz_rsqrt14_ps(0xffff, x);
  const FloatVector root = x * estimate;
  const FloatVector low =
      _mm512_maskz_fmadd_round_ps(0xffff, _mm512_fnmadd_ps(root, root, x), 0.5F * estimate, root,
                                  _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
  const FloatVector high = float_of(bits_of(low) + 1);
  return _mm512_fmsub_ps(low, high, x) < 0 ? high : low;
}
#endif

/// Replaces a subnormal value by zero, whatever the processor's flush-to-zero mode is.
template <class Value>
FUSEDSTEP_INLINE Value flush_subnormal(Value x) {
  return abs(x) < min_normal(x) ? Value{} : x;
}

}  // namespace fusedstep::detail
