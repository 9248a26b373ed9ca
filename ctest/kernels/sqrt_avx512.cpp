#include <fusedstep/ctest/kernels/sqrt_avx512.hpp>
#include <fusedstep/kernels/launch/simd_pack.hpp>

namespace fusedstep::test {

FUSEDSTEP_KERNEL_ENTRY void take_roots_with_avx512(float* values) {
  using namespace detail;
  static_assert(SimdPack::width == 16);
  store_unaligned(values, sqrt_without_divider(load_unaligned<FloatVector>(values)));
}

}  // namespace fusedstep::test
