#pragma once

#include <fusedstep/kernels/core/lanewise.hpp>

// A C library's `exp` and `log` differ between systems. These functions give the same bits
// everywhere, are within a few units in the last place, and return NaN for NaN.
namespace fusedstep::detail {

/// Returns exp(x) for x up to 0. Below -60 it returns 0, which keeps subnormals out of the backward
/// pass. With x = n * ln(2) + r, the result is 2^n times the Taylor series of exp(r). ln(2) is
/// subtracted in two parts, of which the first multiplies exactly (Cody and Waite's reduction).
FUSEDSTEP_INLINE float exponential(float x) {
  const bool in_range = x >= -60;
  if (!in_range) return x < -60 ? 0 : x;
  const std::uint32_t exponent = truncate(x * 1.44269504F - 0.5F);
  const float r = (x - to_float(exponent) * 0.693359375F) + to_float(exponent) * 2.12194440e-4F;
  float sum = 1;
  for (int n = 7; n > 0; --n) sum = 1 + sum * (r * (1 / static_cast<float>(n)));
  return sum * float_of((exponent + 127) << 23);
}

/// Returns log(x) for a finite x from 1 on. With x = 2^n * m and m from 0.75 to 1.5, the result is
/// n * ln(2) plus the series of 2 * atanh(s), where s = (m - 1) / (m + 1).
FUSEDSTEP_INLINE float logarithm(float x) {
  const bool in_range = x >= 1;
  if (!in_range) return x;
  const std::uint32_t exponent = (bits_of(x) - bits_of(0.75F)) >> 23;
  const float m = float_of(bits_of(x) - (exponent << 23));
  const float s = (m - 1) / (m + 1);
  float sum = 0;
  for (int n = 9; n > 0; n -= 2) sum = sum * (s * s) + 2 / static_cast<float>(n);
  return to_float(exponent) * 0.693147181F + s * sum;
}

}  // namespace fusedstep::detail
