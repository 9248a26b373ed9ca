#include <set>

#include <gmock/gmock.h>

#include <fusedstep/ctest/comm/world.hpp>
#include <fusedstep/ctest/support/refusal.hpp>
#include <fusedstep/suite/job/gpu_choice.hpp>

namespace fusedstep::suite {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// A rank is a letter for each GPU that it can use, after a '-' if it computes on its CPU. The
/// result has each rank's letter, or a '.' for none.
std::string assigned(const std::vector<std::string>& ranks) {
  std::vector<GpuRequest> requests;
  for (const std::string& letters : ranks) {
    GpuRequest& request = requests.emplace_back(GpuRequest{!letters.starts_with('-'), {}});
    for (const char letter : letters.substr(request.computes ? 0 : 1))
      request.usable.emplace_back(1, letter);
  }
  std::string result;
  for (const auto& index : assign_gpus(requests))
    result += index ? requests[result.size()].usable[*index] : ".";
  return result;
}

TEST(GpuAssignment, GoesInOrderWhereAllSeeAll) {
  EXPECT_EQ(assigned({"abcd", "abcd", "abcd"}), "abc");
  EXPECT_EQ(assigned({"ab", "ab", "ab", "ab", "ab"}), "ababa");
}

TEST(GpuAssignment, FollowsSlurmsBinding) {
  EXPECT_EQ(assigned({"c", "a", "d", "b"}), "cadb");
  EXPECT_EQ(assigned({"ab", "cd", "ab", "cd"}), "acbd");
}

TEST(GpuAssignment, SharesOnlyWhereItMust) {
  EXPECT_EQ(assigned({"ab", "bc", "a"}), "bca");
  EXPECT_EQ(assigned({"abc", "a", "a"}), "baa");
  EXPECT_EQ(assigned({"a", "", "a"}), "a.a");
}

TEST(GpuAssignment, ServesCpuRanksLast) {
  EXPECT_EQ(assigned({"-abc", "abc", "-abc", "abc"}), "caab");
}

TEST(GpuChoice, PassesOverGpusThatAreUnfitOrDoNotOpen) {
  const auto world = test::world();
  // Two hosts, whose GPUs have the same identities.
  const std::string host = world->rank() % 2 == 0 ? "even" : "odd";
  std::vector<VisibleGpu> visible{{"old", "0", "is too old"}};
  for (int number = 1; number < 2 + world->size(); ++number)
    visible.push_back({"new", std::to_string(number)});
  std::vector<int> opened;
  const auto open = [&](int number) -> std::string {
    if (number == 1) return "is busy";
    opened.push_back(number);
    return "";
  };
  const int mine = choose_gpu(*world, host, true, visible, open).value_or(-1);
  EXPECT_THAT(opened, ElementsAre(mine));
  const std::vector<int> all = detail::gather(*world, mine);
  std::set<int> on_this_host;
  for (int rank = world->rank() % 2; rank < world->size(); rank += 2) {
    EXPECT_THAT(all[rank],
                testing::AllOf(testing::Ge(2), testing::Le(2 + (world->size() - 1) / 2)));
    EXPECT_TRUE(on_this_host.insert(all[rank]).second);
  }
}

TEST(GpuChoice, SaysWhyNoneServes) {
  std::vector<VisibleGpu> visible{{"K80", "a", "is too old"}, {"H100", "b"}};
  EXPECT_EQ(choose_gpu(*test::world(), "host", true, visible, [](int) { return "is busy"; }),
            std::nullopt);
  EXPECT_EQ(explain_no_gpu(visible), "GPU 0 (K80) is too old; GPU 1 (H100) is busy");
  EXPECT_EQ(explain_no_gpu({}), "none is visible");
}

TEST(GpuChoice, WarnsOfRanksThatShare) {
  using Gpus = std::vector<std::string>;
  EXPECT_EQ(warn_of_sharing(Gpus{"a of x", "", "", "a of y"}), "");
  EXPECT_THAT(warn_of_sharing(Gpus{"b of x", "a of x", "b of x"}),
              HasSubstr("ranks 0, 2 share b of x, which"));
  EXPECT_THAT(warn_of_sharing(Gpus{"b", "a", "a", "b"}),
              HasSubstr("ranks 0, 3 share b, and others share too"));
}

/// Returns which of four GPUs the variables leave, as their numbers.
std::string left_by(const KokkosGpuVariables& told) {
  std::vector<VisibleGpu> visible(4);
  rule_out_by_variables(told, visible);
  std::string left;
  for (std::size_t number = 0; number < visible.size(); ++number)
    left += visible[number].fault.empty() ? std::to_string(number) : "";
  return left;
}

TEST(GpuChoice, FollowsKokkossVariables) {
  EXPECT_EQ(left_by({}), "0123");
  EXPECT_EQ(left_by({"2", {}}), "2");
  EXPECT_EQ(left_by({{}, "3,1"}), "13");
  EXPECT_EQ(left_by({"0", "3,1"}), "3");
  const auto refusal = [](const KokkosGpuVariables& told) {
    return test::refusal_of([&] { return left_by(told); });
  };
  EXPECT_THAT(refusal({"4", {}}), HasSubstr("KOKKOS_DEVICE_ID"));
  EXPECT_THAT(refusal({"2", "3,1"}), HasSubstr("KOKKOS_DEVICE_ID"));
  EXPECT_THAT(refusal({{}, "1,x"}), HasSubstr("KOKKOS_VISIBLE_DEVICES"));
}

/// Makes a rank from a letter for its GPU, for each GPU that it sees, and for each that it may
/// open.
RankGpus rank_with(const std::string& used, const std::string& seen, const std::string& opened,
                   const std::string& host = "node") {
  RankGpus rank{.host = host, .used = used, .visible = {}, .device_files = {}};
  for (const char letter : seen) rank.visible.emplace_back(1, letter);
  for (const char letter : opened) rank.device_files.emplace_back(1, letter);
  return rank;
}

std::string isolation_of(const std::vector<RankGpus>& ranks) { return warn_of_isolation(ranks); }

TEST(IsolatedGpus, AreNamedWithTheirRemedy) {
  EXPECT_THAT(isolation_of({rank_with("a", "a", "a"), rank_with("b", "b", "b")}),
              testing::AllOf(HasSubstr("on node, rank 0 is kept from the GPU of rank 1"),
                             HasSubstr("--gpus-per-task"), HasSubstr("--gpus-per-node"),
                             HasSubstr("--gpu-bind=none")));
  EXPECT_THAT(isolation_of({rank_with("a", "ab", "ab"), rank_with("b", "ab", "ab"),
                            rank_with("c", "cd", "cd")}),
              HasSubstr("rank 0 is kept from the GPU of rank 2"));
  EXPECT_THAT(isolation_of({rank_with("a", "ab", "ab"), rank_with("b", "b", "b")}),
              HasSubstr("rank 1 is kept from the GPU of rank 0"));
  // Without any file to tell by, GPUs that are out of sight count as out of reach.
  EXPECT_NE(isolation_of({rank_with("a", "a", ""), rank_with("b", "b", "")}), "");
}

TEST(IsolatedGpus, AreNotSuspectedWhereRanksReachEachOther) {
  EXPECT_EQ(isolation_of({rank_with("a", "ab", "ab"), rank_with("b", "ab", "ab")}), "");
  EXPECT_EQ(isolation_of({rank_with("a", "a", "ab"), rank_with("b", "b", "ab")}), "");
  EXPECT_EQ(isolation_of({rank_with("a", "a", "a", "x"), rank_with("b", "b", "b", "y")}), "");
  EXPECT_EQ(isolation_of({rank_with("a", "a", "a"), rank_with("", "", "b")}), "");
}

}  // namespace
}  // namespace fusedstep::suite
