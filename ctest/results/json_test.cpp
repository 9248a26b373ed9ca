#include <cmath>

#include <gmock/gmock.h>

#include <fusedstep/ctest/support/refusal.hpp>
#include <fusedstep/results/json_node.hpp>

namespace fusedstep::results {
namespace {

using testing::HasSubstr;

std::string refusal(std::string_view text, Syntax syntax = Syntax::relaxed) {
  return test::refusal_of([&] { parse_json(text, "in.json", syntax); });
}

TEST(Json, ReadsWhatPeopleType) {
  EXPECT_EQ(parse_json("\xef\xbb\xbf// caf\xe9\r\n{\"a\": [1, /* two */ 2,],}\r\n// end", "",
                       Syntax::relaxed),
            parse_json(R"({"a": [1, 2]})", "", Syntax::strict));
  EXPECT_THAT(refusal("[1,]", Syntax::strict), HasSubstr("not valid JSON"));
}

TEST(Json, NamesTheLineOfAFault) {
  EXPECT_THAT(refusal("{\"a\": 1,\n \"b\": {\"a\": 1},\n \"a\": 2}"),
              HasSubstr("in.json, line 3: the key \"a\" is repeated"));
  EXPECT_THAT(refusal("[1,\n2"), HasSubstr("line 2: not valid JSON"));
  EXPECT_THAT(refusal("{} {}"), HasSubstr("text follows the end"));
  EXPECT_THAT(refusal("[1, -Infinity]"), HasSubstr("no NaN or Infinity"));
  EXPECT_THAT(refusal(""), HasSubstr("not valid JSON"));
  EXPECT_THAT(refusal(std::string(100'000, '[')), HasSubstr("too deep"));
  EXPECT_THAT(refusal(std::string_view("\xff\xfe{\0}\0", 6)), HasSubstr("UTF-16"));
}

TEST(Json, KeepsEveryBitOfANumber) {
  for (int i = 1; i < 2000; ++i) {
    const double number = std::ldexp(1.0 / i, i % 200 - 100);
    ASSERT_EQ(parse_json(format_json(number), "", Syntax::strict).to_number<double>(), number);
  }
}

TEST(Json, WritesOnlyStrictJson) {
  EXPECT_EQ(format_json(json::array{0.5, std::nan(""), HUGE_VAL}), "[0.5, null, null]\n");
  EXPECT_EQ(format_json("caf\xc3\xa9\n"), "\"caf\xc3\xa9\\n\"\n");
  EXPECT_EQ(format_json("caf\xe9"), "\"caf\ufffd\"\n");
}

TEST(Json, ABadByteLeavesItsNeighboursAlone) {
  EXPECT_EQ(format_json("\xc3\xa9\xff\xc3\xa9\xc3"), "\"\u00e9\ufffd\u00e9\ufffd\"\n");
}

TEST(Node, NamesThePlaceOfAWrongType) {
  const json::value document = parse_json(R"({"a": [{"b": 1.5}]})", "", Syntax::strict);
  const Node item = Node(document, "in.json").at("a").items()[0];
  EXPECT_THAT(test::refusal_of([&] { item.at("b").count(); }),
              HasSubstr("in.json: a[0].b: expected a whole number"));
  EXPECT_EQ(test::refusal_of([&] { item.at("c"); }), "in.json: a[0]: \"c\" is missing");
}

}  // namespace
}  // namespace fusedstep::results
