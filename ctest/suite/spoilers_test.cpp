#include <filesystem>
#include <fstream>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <fusedstep/ctest/results/scratch.hpp>
#include <fusedstep/suite/job/cpus.hpp>
#include <fusedstep/suite/job/spoilers.hpp>

namespace fusedstep::suite {
namespace {

TEST(Spoilers, TheLastLevelCountsAndSoDoesInstrumentation) {
  EXPECT_EQ(fault_of_flags("-O3 -DNDEBUG"), "");
  EXPECT_EQ(fault_of_flags("-O0 -O2 -g"), "");
  EXPECT_THAT(fault_of_flags("-g"), testing::HasSubstr("-O0"));
  EXPECT_THAT(fault_of_flags("-O3 -Og"), testing::HasSubstr("-Og"));
  EXPECT_THAT(fault_of_flags("-O3 -fsanitize=address"), testing::HasSubstr("-fsanitize"));
}

using Topology = test::WithFolder;

TEST_F(Topology, TwoSocketsOfTwoCoresOfTwoThreads) {
  for (int cpu = 0; cpu < 8; ++cpu) {
    const std::filesystem::path folder = fmt::format("{}/cpu{}/topology", path("cpus"), cpu);
    std::filesystem::create_directories(folder);
    std::ofstream(folder / "physical_package_id") << cpu % 4 / 2 << '\n';
    std::ofstream(folder / "thread_siblings_list") << cpu % 4 << ',' << cpu % 4 + 4 << '\n';
  }
  const CpuTopology topology(path("cpus"));
  const std::map<int, std::set<int>> sockets{{0, {0, 1, 4}}, {1, {2}}};
  EXPECT_EQ(topology.sockets_of({0, 1, 2, 4}), sockets);
  EXPECT_EQ(topology.count_cores(), 4);
  EXPECT_TRUE(topology.crowds_cores({0, 4}, 2));
  EXPECT_FALSE(topology.crowds_cores({0, 1}, 2));
  EXPECT_FALSE(topology.crowds_cores({0, 1, 2, 3, 4, 5, 6, 7}, 8));
}

}  // namespace
}  // namespace fusedstep::suite
