#include <gmock/gmock.h>

#include <fusedstep/comm/kernel_agreement.hpp>
#include <fusedstep/ctest/comm/world.hpp>

namespace fusedstep::test {
namespace {

TEST(KernelAgreement, FollowsTheLowestRankWithTheSameConditions) {
  const int rank = world()->rank();
  const Executor executor = Executor::host();
  const auto chosen_under = [&](std::uint64_t conditions) {
    return detail::TunedKernel{
        .name = "k",
        .executor = executor,
        .path = {.prefetch_bytes = rank,
                 .backend = rank == 0 ? detail::Backend::portable : executor.backend(),
                 .on_one_thread = rank == 0,
                 .streaming_stores = rank == 0},
        .prefetches = true,
        .overwrites = true,
        .conditions = conditions};
  };
  // The second kernel stands for a job whose even and odd ranks have different processors.
  std::vector kernels{chosen_under(7), chosen_under(1 + rank % 2), chosen_under(0)};
  detail::agree_on_paths(*world(), kernels);
  if (world()->size() > 1) {
    EXPECT_EQ(kernels[0].executor.simd(), "portable");
  }
  EXPECT_TRUE(kernels[0].path.on_one_thread && kernels[0].path.streaming_stores);
  EXPECT_EQ(kernels[0].path.prefetch_bytes, 0);
  EXPECT_EQ(kernels[1].path.prefetch_bytes, rank % 2);
  EXPECT_EQ(kernels[2].path.prefetch_bytes, rank);
}

}  // namespace
}  // namespace fusedstep::test
