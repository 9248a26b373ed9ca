#include <gmock/gmock.h>

#include <fusedstep/reference/comm/exchange.hpp>

namespace fusedstep::reference {
namespace {

using testing::ElementsAre;
using testing::FloatEq;

Values round_trip(const char* codec, const Values& values, const Encoding& encoding = {},
                  const Columns& columns = {}) {
  return Exchange<float>({.codec = codec, .encoding = encoding, .columns = columns})
      .broadcast({values})[0]
      .value_or(Values());
}

Values sum_of(Exchange<float>& exchange, const std::vector<Values>& gradients) {
  std::vector<Worker> workers;
  workers.reserve(gradients.size());
  for (const Values& gradient : gradients) workers.push_back({{gradient}});
  return exchange.all_reduce(workers).value_or(Gradients(1))[0].value_or(Values());
}

TEST(Sign, DecodesToTheMeanOfEachSide) {
  EXPECT_THAT(round_trip("sign", {1, 3, -2, -6}), ElementsAre(2, 2, -4, -4));
  EXPECT_THAT(round_trip("sign", {0, 4}), ElementsAre(2, 2));
}

TEST(Sign, OrToTheMeanAndItsDeviation) {
  EXPECT_THAT(round_trip("sign", {1, 2, 3, 10}, {.sign_mode = SignMode::deviation}),
              ElementsAre(1, 1, 1, 7));
}

TEST(Sign, StartsANewBlockAfter1024ValuesOrAsSet) {
  Values values(1025, 1.0F);
  values.back() = 5;
  EXPECT_EQ(round_trip("sign", values), values);
  values[0] = 1025;
  EXPECT_EQ(round_trip("sign", values)[1023], 2);
  EXPECT_THAT(round_trip("sign", {1, 3, 5, 7, 9}, {.block = 2}), ElementsAre(2, 2, 6, 6, 9));
  EXPECT_THAT(round_trip("sign", {1, 3, 5, 7, 9}, {.block = 2}, {3}), ElementsAre(3, 3, 3, 8, 8));
}

TEST(Integers, TakeEvenStepsUpToTheLargest) {
  EXPECT_THAT(round_trip("int4", {14, -3.1F, 0.9F, 5, 0}),
              ElementsAre(FloatEq(14), FloatEq(-4), 0, FloatEq(4), 0));
  EXPECT_THAT(round_trip("int8", {-127, 1.5F, 2.5F}), ElementsAre(-127, 2, 2));
}

TEST(Microscaled, ScaleByAPowerOfTwo) {
  EXPECT_THAT(round_trip("fp8", {466, 17}), ElementsAre(448, 16));
  EXPECT_THAT(round_trip("mxfp4", {40, 5, -1.9F}), ElementsAre(32, 4, 0));
}

TEST(Exchange, CarriesTheResidualOverIfAsked) {
  Exchange<float> with({"sign"});
  Exchange<float> without({.codec = "sign", .residuals = false});
  for (Exchange<float>* exchange : {&with, &without, &without})
    EXPECT_THAT(sum_of(*exchange, {{1, 3, -2, -6}}), ElementsAre(2, 2, -4, -4));
  const auto third = FloatEq(4.0F / 3);
  EXPECT_THAT(sum_of(with, {{1, 3, -2, -6}}), ElementsAre(third, third, third, -8));
}

TEST(Exchange, AddsWorkersAsATree) {
  // One after another, each 1 would be lost against 2^24.
  Exchange<float> exchange({"exact"});
  EXPECT_THAT(sum_of(exchange, {{0x1p24F}, {0}, {1}, {1}}), ElementsAre(0x1p24F + 2));
}

TEST(Exchange, EncodesOnlyTheSumOfAGroup) {
  Exchange<float> grouped({.codec = "sign", .groups = {2}});
  EXPECT_THAT(sum_of(grouped, {{1, 5}, {-3, -1}}), ElementsAre(-2, 4));
  Exchange<float> apart({"sign"});
  EXPECT_THAT(sum_of(apart, {{1, 5}, {-3, -1}}), ElementsAre(1, 1));
}

TEST(Exchange, LeavesSmallTensorsExact) {
  EXPECT_THAT(round_trip("sign", {1, 3}, {.exact_below = 3}), ElementsAre(1, 3));
  EXPECT_THAT(round_trip("sign", {1, 3}, {.exact_below = 2}), ElementsAre(2, 2));
}

}  // namespace
}  // namespace fusedstep::reference
