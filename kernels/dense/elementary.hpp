#pragma once

#include <fusedstep/kernels/core/lanewise.hpp>

// A C library's `exp` and `log` differ between systems. These are within a few units in the last
// place, and pass NaN on.
namespace fusedstep::detail {

/// For x up to 0. Below -60 it is 0, which keeps subnormals out of the backward pass.
FUSEDSTEP_INLINE float exponential(float x) {
  const bool in_range = x >= -60;
  if (!in_range) return x < -60 ? 0 : x;
  const std::uint32_t twos = truncate(x * 1.44269504F - 0.5F);
  const float r = (x - to_float(twos) * 0.693359375F) + to_float(twos) * 2.12194440e-4F;
  float sum = 1;
  for (int n = 7; n > 0; --n) sum = 1 + sum * (r * (1 / static_cast<float>(n)));
  return sum * float_of((twos + 127) << 23);
}

/// For a finite x from 1 on.
FUSEDSTEP_INLINE float logarithm(float x) {
  const bool in_range = x >= 1;
  if (!in_range) return x;
  const std::uint32_t twos = (bits_of(x) - bits_of(0.75F)) >> 23;
  const float m = float_of(bits_of(x) - (twos << 23));
  const float s = (m - 1) / (m + 1);
  float sum = 0;
  for (int n = 9; n > 0; n -= 2) sum = sum * (s * s) + 2 / static_cast<float>(n);
  return to_float(twos) * 0.693147181F + s * sum;
}

}  // namespace fusedstep::detail
