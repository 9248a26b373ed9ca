#include <gmock/gmock.h>

#include <fusedstep/results/fleet/host_list.hpp>

namespace fusedstep::results {
namespace {

TEST(HostList, RangesKeepTheirWidth) {
  EXPECT_THAT(expand_hosts("gpu[08-10,12],login r[1-2]n[1,3]", "a list"),
              testing::ElementsAre("gpu08", "gpu09", "gpu10", "gpu12", "login", "r1n1", "r1n3",
                                   "r2n1", "r2n3"));
  EXPECT_EQ(format_hosts({"gpu10", "login", "gpu08", "gpu12", "gpu09"}), "gpu[08-10,12],login");
  EXPECT_EQ(format_hosts({"n9", "n10", "n11"}), "n[9-11]");
  EXPECT_EQ(format_hosts({}), "");
}

TEST(HostList, WhatIsWrittenReadsBack) {
  const std::vector<std::string> hosts{
      "n1", "n01", "n001", "n2", "n099", "n100", "n1-ib", "7", "10.0.0.1", "n99999999999999999999"};
  EXPECT_THAT(expand_hosts(format_hosts(hosts), "a list"),
              testing::UnorderedElementsAreArray(hosts));
}

TEST(HostList, BadOnesAreRefused) {
  for (const char* list : {"n[", "n]", "n[]", "n[3-1]", "n[a]", "n[1-99999999]", "n[1-999][1-999]",
                           "-n", "n;ls", "n[[1]]"})
    EXPECT_THROW(expand_hosts(list, "a list"), std::invalid_argument) << list;
}

}  // namespace
}  // namespace fusedstep::results
