#include <cstdlib>

#include <gmock/gmock.h>
#include <unistd.h>

#include <fusedstep/suite/job/cpus.hpp>
#include <fusedstep/suite/job/topology.hpp>

namespace fusedstep::suite {
namespace {

using Sockets = std::map<int, std::set<int>>;

TEST(Topology, TwoSocketsOfTwoCoresOfTwoThreads) {
  // As Linux numbers them on x86, the second thread of core i is CPU i + 4.
  const CpuTopology topology("package:2 core:2 pu:2(indexes=0,4,1,5,2,6,3,7)");
  EXPECT_EQ(topology.sockets_of({0, 1, 2, 4}), (Sockets{{0, {0, 1, 4}}, {1, {2}}}));
  EXPECT_EQ(topology.count_cpus(), 8);
  EXPECT_EQ(topology.count_cores(), 4);
  EXPECT_EQ(topology.count_cores({0, 1, 4}), 2);
  EXPECT_TRUE(topology.wastes_cores({0, 4}, 2));
  EXPECT_FALSE(topology.wastes_cores({0, 1}, 2));
  EXPECT_FALSE(topology.wastes_cores({0, 1, 2, 3, 4, 5, 6, 7}, 8));
}

TEST(Topology, ACpuWithoutACoreIsACoreOfSocketZero) {
  const CpuTopology topology("pu:3");
  EXPECT_EQ(topology.count_cores(), 3);
  EXPECT_EQ(topology.count_cores({1, 2, 9}), 3);
  EXPECT_EQ(topology.sockets_of({1, 9}), (Sockets{{0, {1, 9}}}));
  EXPECT_EQ(topology.model(), "unknown");
}

TEST(Topology, CountsTheOnlineCpusAndLeavesTheProcessAsItWas) {
  const std::set<int> binding = cpus_of_this_thread();
  const bool had_variable = std::getenv("HWLOC_PLUGINS_PATH") != nullptr;
  EXPECT_EQ(CpuTopology("").count_cpus(), sysconf(_SC_NPROCESSORS_ONLN));
  EXPECT_EQ(cpus_of_this_thread(), binding);
  EXPECT_EQ(std::getenv("HWLOC_PLUGINS_PATH") != nullptr, had_variable);
}

TEST(Topology, ListsOfCpusAreWrittenAsRanges) {
  const std::set<int> cpus{0, 1, 2, 3, 8, 10, 11, 1500};
  EXPECT_EQ(format_cpus(cpus), "0-3,8,10-11,1500");
  EXPECT_EQ(parse_cpus("0-3,8,10-11,1500"), cpus);
  EXPECT_EQ(format_cpus({}), "");
}

}  // namespace
}  // namespace fusedstep::suite
