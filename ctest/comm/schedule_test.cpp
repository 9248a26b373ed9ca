// The times in these tests are made up, so they do not depend on the machine.
#include <gmock/gmock.h>

#include <fusedstep/comm/run/schedule.hpp>
#include <fusedstep/ctest/comm/world.hpp>

namespace fusedstep::test {
namespace {

using detail::ExchangeSpec;
using detail::Operation;

/// Returns the candidate that is chosen if this rank takes these microseconds with each.
int chosen_with(const std::vector<double>& microseconds) {
  const auto trial = [&](std::size_t candidate) { return 1e-6 * microseconds[candidate]; };
  return static_cast<int>(detail::fastest_on_all_ranks(*world(), microseconds.size(), trial));
}

TEST(Schedule, IsTheFastestOnTheSlowestRank) {
  EXPECT_EQ(chosen_with({100, 120, 70}), 2);
  const bool is_last = world()->rank() == world()->size() - 1;
  EXPECT_EQ(chosen_with({100, 80, is_last ? 300.0 : 10.0}), 1);
}

TEST(Schedule, KeepsTheDefaultWithinTheNoiseOrOnASlowNetwork) {
  EXPECT_EQ(chosen_with({100, 99, 101}), 0);
  EXPECT_EQ(chosen_with({50'000, 10, 10}), 0);
}

TEST(Schedule, TriesASmallCopyOfTheCollectiveAndNoneOfATinyOne) {
  const auto trial_of = [](std::int64_t values, int workers) {
    return detail::trial_spec({.operation = Operation::all_reduce,
                               .parameters = std::vector<std::int64_t>{7, values},
                               .options = {.codec = "int8", .workers = workers, .guard = true}},
                              2);
  };
  EXPECT_FALSE(trial_of(1000, 2));
  const std::optional<ExchangeSpec> large = trial_of(std::int64_t{1} << 33, 2);
  const std::optional<ExchangeSpec> of_many = trial_of(std::int64_t{1} << 33, 16);
  ASSERT_TRUE(large && of_many);
  EXPECT_THAT(large.value().sizes, testing::ElementsAre(1 << 19));
  EXPECT_THAT(of_many.value().sizes, testing::ElementsAre(1 << 16));
  EXPECT_EQ(large.value().options.codec, "int8");
}

}  // namespace
}  // namespace fusedstep::test
