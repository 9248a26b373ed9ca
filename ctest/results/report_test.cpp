#include <cmath>

#include <gmock/gmock.h>

#include <fusedstep/ctest/results/scratch.hpp>
#include <fusedstep/ctest/support/refusal.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/table.hpp>

namespace fusedstep::results {
namespace {

using testing::HasSubstr;

class Reports : public test::WithFolder {};

Report example() {
  CaseResult right{"comm/a", {{"bytes", 4}}, Status::ok, "", "0123456789abcdef", {0.25, 0.5}};
  right.interleaved_ops["baseline"] = {"native", {0.75}};
  right.metrics = {{"time", {0.375, "s", "lower"}},
                   {"speedup", {2, "1", "higher"}},
                   {"odd", {std::nan(""), "1", "higher"}}};
  return {{{"seed", "1"}}, {right, {"comm/b\033[2J", {}, Status::wrong, "one\nbit"}}, true};
}

TEST_F(Reports, AreReadBackWhole) {
  const std::string text = format_json(to_json(example()));
  write_file(path("report"), text);
  EXPECT_THAT(text, HasSubstr(R"("odd": {"value": null)"));
  EXPECT_EQ(format_json(to_json(read_report(path("report")))), text);
}

TEST_F(Reports, OfAnotherVersionAreRefusedByName) {
  write_file(path("report"), R"({"schema": "fusedstep-report/99"})");
  EXPECT_THAT(test::refusal_of([&] { read_report(path("report")); }),
              HasSubstr("fusedstep-report/99"));
}

TEST(Table, ShowsVerdictsAndKeepsTextHarmless) {
  const std::string table = format_table(example().cases);
  EXPECT_THAT(table, testing::ContainsRegex("comm/a +right +375.00 ms .* 2.00x native\n"));
  EXPECT_THAT(table, HasSubstr("wrong: comm/b?[2J\n  one?bit\n"));
}

TEST(Median, IsTheMiddleOrTheMeanOfTwo) {
  EXPECT_EQ(median({9, 1, 2}), 2);
  EXPECT_EQ(median({9, 1, 2, 3}), 2.5);
}

}  // namespace
}  // namespace fusedstep::results
