// Compares the square root that AVX-512 takes by multiply-adds with the correctly rounded one.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

#include <gtest/gtest.h>

#include <fusedstep/ctest/kernels/sqrt_avx512.hpp>
#include <fusedstep/kernels/core/simd.hpp>

namespace fusedstep::test {
namespace {

class SqrtWithoutDivider : public testing::Test {
 protected:
  using Vector = std::array<float, 16>;

  void SetUp() override {
    if (std::ranges::count(available_simd(), "avx512") == 0)
      GTEST_SKIP() << "there is no avx512 here";
  }

  /// Checks every float from `least` to `most`, inclusive.
  static void expect_exact(float least, float most) {
    const auto last = std::bit_cast<std::uint32_t>(most);
    for (auto bits = std::bit_cast<std::uint32_t>(least); bits <= last;) {
      Vector values;
      for (float& x : values) x = std::bit_cast<float>(std::min(bits++, last));
      Vector roots = values;
      take_roots_with_avx512(roots.data());
      for (std::size_t i = 0; i < values.size(); ++i) {
        if (roots[i] != std::sqrt(values[i])) FAIL() << "the root of " << values[i] << " is wrong";
      }
    }
  }
};

// A factor of 4 changes only a root's exponent, so each of these ranges has every case of rounding.
TEST_F(SqrtWithoutDivider, IsCorrectlyRoundedInTheMiddleAndAtBothEndsOfItsRange) {
  expect_exact(0x1p-75F, 0x1p-73F);
  expect_exact(1, 4);
  expect_exact(0x1p124F, 0x1p126F);
}

TEST_F(SqrtWithoutDivider, GivesZeroOrNanForZero) {
  Vector roots{};
  take_roots_with_avx512(roots.data());
  for (const float root : roots) EXPECT_TRUE(root == 0 || std::isnan(root)) << root;
}

}  // namespace
}  // namespace fusedstep::test
