#pragma once

namespace fusedstep::test {

/// Replaces 16 values by their `sqrt_without_divider`. It has a file of its own, since only that
/// may be compiled for AVX-512.
void take_roots_with_avx512(float* values);

}  // namespace fusedstep::test
