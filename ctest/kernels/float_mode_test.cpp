#include <cfenv>
#include <cfloat>

#include <gtest/gtest.h>

#include <fusedstep/kernels/launch/float_mode.hpp>

namespace fusedstep::test {
namespace {

/// Sets the mode in which a program that is linked with -ffast-math starts, if that is known here.
bool start_flushing_subnormals() {
#if defined(__x86_64__)
  _mm_setcsr(_mm_getcsr() | 0x8040);
  return true;
#elif defined(__aarch64__)
  asm volatile("msr fpcr, %0" : : "r"(std::uint64_t{1} << 24));
  return true;
#else
  return false;
#endif
}

TEST(FloatMode, IsIeeeWithinItsScopeAndTheCallersAfterIt) {
  if (!start_flushing_subnormals()) GTEST_SKIP() << "this processor's mode is left alone";
  std::fesetround(FE_UPWARD);
  const volatile float tiny = FLT_MIN;
  volatile float half_within = 0;
  volatile float sum_within = 0;
  {
    const detail::IeeeFloatMode mode;
    half_within = tiny / 2;
    sum_within = tiny + 1;
  }
  const volatile float half_after = tiny / 2;
  const volatile float sum_after = tiny + 1;
  std::fesetenv(FE_DFL_ENV);

  EXPECT_EQ(float{half_within}, FLT_MIN / 2);
  EXPECT_EQ(float{sum_within}, 1);
  EXPECT_EQ(float{half_after}, 0);
  EXPECT_EQ(float{sum_after}, 1 + FLT_EPSILON);
}

}  // namespace
}  // namespace fusedstep::test
