#include <gmock/gmock.h>

#include <fusedstep/suite/job/timing_hazards.hpp>

namespace fusedstep::suite {
namespace {

TEST(TimingHazards, TheLastLevelCountsAndSoDoesInstrumentation) {
  EXPECT_EQ(hazard_in_flags("-O3 -DNDEBUG"), "");
  EXPECT_EQ(hazard_in_flags("-O0 -O2 -g"), "");
  EXPECT_THAT(hazard_in_flags("-g"), testing::HasSubstr("-O0"));
  EXPECT_THAT(hazard_in_flags("-O3 -Og"), testing::HasSubstr("-Og"));
  EXPECT_THAT(hazard_in_flags("-O3 -fsanitize=address"), testing::HasSubstr("-fsanitize"));
}

}  // namespace
}  // namespace fusedstep::suite
