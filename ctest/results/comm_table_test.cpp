#include <fmt/core.h>
#include <gmock/gmock.h>

#include <fusedstep/results/comm_table.hpp>

namespace fusedstep::results {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

/// An all-reduce with one more parameter, which its id shows.
CaseResult timed(const std::string& codec, const std::string& name, int value, double seconds,
                 int bytes = 4096) {
  CaseResult result{
      fmt::format("comm/allreduce/bytes={}/codec={}/{}={}", bytes, codec, name, value),
      {{"bytes", bytes}, {"codec", codec}, {name, value}}};
  result.metrics["time"] = {seconds, "s", "lower"};
  return result;
}

TEST(CommTable, ComparesACodecWithExactInTheSameSettingOnly) {
  for (const std::string name : {"ranks", "threads", "device", "workers", "bucket_splits"}) {
    const std::string table = format_comm_table(
        {timed("exact", name, 1, 1), timed("int8", name, 1, 2), timed("exact", name, 2, 6),
         timed("int8", name, 2, 2), timed("sign", name, 4, 1)});
    const std::string findings = table.substr(table.find("Against exact"));
    EXPECT_THAT(findings, ContainsRegex(name + R"(=1 +loses at 4 KiB \(0.50x\))"));
    EXPECT_THAT(findings, ContainsRegex(name + R"(=2 +wins at 4 KiB \(3.00x\))"));
    EXPECT_THAT(findings, Not(HasSubstr("sign")));
  }
}

TEST(CommTable, ComparesEachSettingOfACodecWithExact) {
  CaseResult blocked = timed("int8", "ranks", 2, 1);
  blocked.params["block"] = 32;
  EXPECT_THAT(format_comm_table({timed("exact", "ranks", 2, 2), blocked}),
              HasSubstr("wins at 4 KiB (2.00x)"));
}

TEST(CommTable, CallsLevelTimesATie) {
  std::vector<CaseResult> cases;
  int bytes = 1024;
  for (const double exact : {0.5, 0.8, 0.998, 1.002, 1.5}) {
    cases.push_back(timed("exact", "ranks", 2, exact, bytes));
    cases.push_back(timed("int8", "ranks", 2, 1, bytes));
    bytes *= 2;
  }
  EXPECT_THAT(format_comm_table(cases),
              HasSubstr("loses at 1 KiB to 2 KiB (0.50x at worst), ties at 4 KiB to 8 KiB, wins at "
                        "16 KiB (1.50x)"));
}

}  // namespace
}  // namespace fusedstep::results
