#include <gmock/gmock.h>

#include <fusedstep/reference/codec/sign.hpp>
#include <fusedstep/reference/comm/all_reduce.hpp>
#include <fusedstep/reference/optim/optimizer.hpp>

namespace fusedstep::reference {
namespace {

using testing::ElementsAre;
using testing::FloatEq;

float after_steps(std::string_view rule, double weight_decay, const Values& gradients) {
  std::vector<Parameter> parameters{{{1.0F}, {0.1, 0.9, 0.999, 1e-8, weight_decay}}};
  for (const float gradient : gradients) optimizer_step(rule, parameters, {Values{gradient}}, true);
  return parameters[0].weights[0];
}

Values exchange(AllReduce& all_reduce, const std::vector<Values>& gradients) {
  std::vector<Worker> workers;
  workers.reserve(gradients.size());
  for (const Values& gradient : gradients) workers.push_back({{gradient}});
  return all_reduce.run(workers).value_or(Gradients(1))[0].value_or(Values());
}

TEST(Rules, MatchValuesWorkedOut) {
  EXPECT_FLOAT_EQ(after_steps("adam", 0, {1}), 0.9F);
  // m = -0.01 and v = 0.001999 in the second step, so the weight moves back by 0.1 / 19.
  EXPECT_FLOAT_EQ(after_steps("adam", 0, {1, -1}), 0.9F + 0.1F / 19);
  EXPECT_FLOAT_EQ(after_steps("adamw", 0.5, {1}), 0.85F);
  EXPECT_FLOAT_EQ(after_steps("adam", 2, {-1}), 0.9F);
  EXPECT_FLOAT_EQ(after_steps("sgd", 0.5, {2}), 0.75F);
}

TEST(Rules, ASkippedStepIsNotCounted) {
  EXPECT_FLOAT_EQ(after_steps("adam", 0, {INFINITY, 1}), 0.9F);
}

TEST(Sign, DecodesToTheMeanOfEachSide) {
  EXPECT_THAT(through_sign({1, 3, -2, -6}), ElementsAre(2, 2, -4, -4));
  EXPECT_THAT(through_sign({0, 4}), ElementsAre(2, 2));
}

TEST(Sign, StartsANewBlockAfter1024Values) {
  Values values(1025, 1.0F);
  values.back() = 5;
  EXPECT_EQ(through_sign(values), values);
  values[0] = 1025;
  EXPECT_EQ(through_sign(values)[1023], 2);
}

TEST(Exchange, CarriesTheResidualOver) {
  AllReduce all_reduce("sign", false, true);
  EXPECT_THAT(exchange(all_reduce, {{1, 3, -2, -6}}), ElementsAre(2, 2, -4, -4));
  const auto third = FloatEq(4.0F / 3);
  EXPECT_THAT(exchange(all_reduce, {{1, 3, -2, -6}}), ElementsAre(third, third, third, -8));
}

TEST(Exchange, AddsWorkersAsATree) {
  // One after another, each 1 would be lost against 2^24.
  AllReduce all_reduce("exact", false, false);
  EXPECT_THAT(exchange(all_reduce, {{0x1p24F}, {0}, {1}, {1}}), ElementsAre(0x1p24F + 2));
}

}  // namespace
}  // namespace fusedstep::reference
