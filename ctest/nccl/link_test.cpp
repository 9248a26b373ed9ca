// The transport linked against the real NCCL, for what that does without a GPU.
#include <gmock/gmock.h>
#include <nccl.h>

#include <fusedstep/comm/nccl_transport.hpp>
#include <fusedstep/ctest/support/refusal.hpp>

namespace fusedstep::test {
namespace {

TEST(RealNccl, TellsItsVersion) {
  EXPECT_THAT(nccl_library(), testing::MatchesRegex("NCCL " + std::to_string(NCCL_MAJOR) +
                                                    "\\.[1-9][0-9]\\.[0-9]+"));
}

TEST(RealNccl, IsNotGivenTheEmulatedGpu) {
  EXPECT_THAT(refusal_of([] {
                return nccl_transport(single_process_transport(), Executor::emulated_gpu());
              }),
              testing::HasSubstr("rank 0 runs on EmulatedGpu"));
}

}  // namespace
}  // namespace fusedstep::test
