// The loading of NCCL, which needs no GPU.
#include <filesystem>

#include <gmock/gmock.h>

#include <fusedstep/comm/nccl/library.hpp>
#include <fusedstep/comm/nccl_transport.hpp>
#include <fusedstep/ctest/support/backends.hpp>

namespace fusedstep::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST(NcclLibrary, LoadsWithEveryFunctionThatIsCalled) {
  const detail::NcclLibrary& library = detail::nccl();
  if (!std::filesystem::exists(FUSEDSTEP_NCCL_OF_BUILD) && !library.obstacle.empty())
    GTEST_SKIP() << library.obstacle;
  ASSERT_EQ(library.obstacle, "");
  std::cout << nccl_library() << '\n';
  EXPECT_THAT(nccl_library(), testing::ContainsRegex("NCCL 2\\.[1-9][0-9]\\.[0-9]+$"));
  EXPECT_THAT(
      [] { detail::check_nccl(ncclInvalidUsage, "a call"); },
      testing::ThrowsMessage<std::runtime_error>(HasSubstr("a call failed: invalid usage")));
}

TEST(NcclLibrary, IsNotGivenTheEmulatedGpu) {
  if (nccl_library().empty() || detail::nccl().is_stand_in || !why_absent("emulated").empty())
    GTEST_SKIP() << "this needs the real NCCL and the emulated GPU";
  EXPECT_EQ(nccl_obstacle(Executor::emulated_gpu()), "NCCL needs a CUDA GPU, not EmulatedGpu");
}

TEST(NcclLibrary, NamesEachFileThatIsMissing) {
  EXPECT_THAT(detail::load_nccl({"libnccl.so.0", "", "/absent/libnccl.so.2"}).obstacle,
              AllOf(HasSubstr("NCCL could not be loaded (libnccl.so.0: "),
                    HasSubstr("; /absent/libnccl.so.2: "), HasSubstr("LD_LIBRARY_PATH")));
}

TEST(NcclLibrary, RefusesTheFirstFileThatOpensIfItIsNotAllOfNccl) {
  EXPECT_EQ(detail::load_nccl({"libnccl.so.0", "libm.so.6", "libnccl.so.2"}).obstacle,
            "libm.so.6 does not tell its version, as NCCL does");
  if (!std::filesystem::exists(FUSEDSTEP_NCCL_VERSION_ONLY))
    GTEST_SKIP() << "the rest needs the build folder";
  EXPECT_EQ(detail::load_nccl({FUSEDSTEP_NCCL_VERSION_ONLY}).obstacle,
            FUSEDSTEP_NCCL_VERSION_ONLY " is NCCL 2.31.5, but it lacks ncclGetErrorString");
}

}  // namespace
}  // namespace fusedstep::test
