#include <gmock/gmock.h>

#include <fusedstep/ctest/comm/world.hpp>
#include <fusedstep/ctest/support/refusal.hpp>
#include <fusedstep/suite/tune/batch_search.hpp>

namespace fusedstep::test {
namespace {

using tune::BatchMode;

/// Runs a search in which only the last rank runs out of memory, above a batch of `limit`. A sample
/// is cheapest in a batch of 8.
tune::BatchSearch search_within(std::int64_t limit, const tune::BatchOptions& options) {
  const auto trial = [&](std::int64_t batch, std::int64_t steps) {
    EXPECT_EQ(steps, 3);
    if (batch > limit && world()->rank() == world()->size() - 1) throw std::bad_alloc();
    return static_cast<double>(batch) * (batch == 8 ? 1 : 2);
  };
  return tune::find_batch(trial, options, world());
}

TEST(BatchSearch, EndsAtTheDataSet) {
  for (const BatchMode mode : {BatchMode::power, BatchMode::binsearch}) {
    const tune::BatchSearch search = search_within(1000, {.mode = mode, .max_batch = 100});
    EXPECT_EQ(search.batch, 100);
    EXPECT_EQ(search.fastest, 8);
    EXPECT_EQ(search.trials.size(), 7);
    EXPECT_FALSE(search.out_of_trials);
  }
  EXPECT_EQ(search_within(1000, {.start = 500, .max_batch = 100}).trials.at(0).batch, 100);
}

TEST(BatchSearch, ComesDownFromAStartThatIsTooLarge) {
  EXPECT_EQ(search_within(5, {.mode = BatchMode::binsearch, .start = 64}).batch, 5);
  EXPECT_EQ(search_within(5, {.start = 64}).batch, 4);
  EXPECT_EQ(failure_of([] { search_within(0, {.start = 64}); }),
            "no batch fits, not even 1: out of memory");
}

TEST(BatchSearch, BisectsToTheLargestThatRan) {
  for (std::int64_t limit = 1; limit < 70; ++limit) {
    for (const std::int64_t start : {1, 2, 7, 64}) {
      EXPECT_EQ(search_within(limit, {BatchMode::binsearch, start, 66}).batch,
                std::min<std::int64_t>(limit, 66));
    }
  }
}

TEST(BatchSearch, SaysThatItRanOutOfTrials) {
  const tune::BatchSearch search = search_within(INT64_MAX, {});
  EXPECT_EQ(search.batch, 1 << 25);
  EXPECT_TRUE(search.out_of_trials);
  EXPECT_EQ(search_within(INT64_MAX, {.max_batch = INT64_MAX, .max_trials = 99}).batch, INT64_MAX);
}

TEST(BatchSearch, DoesNotMistakeOtherErrorsForOutOfMemory) {
  const auto trial = [](std::int64_t batch, std::int64_t /*steps*/) {
    return batch > 4 ? throw std::runtime_error("a bug") : 1.0;
  };
  EXPECT_EQ(failure_of([&] { tune::find_batch(trial, {}, world()); }), "a bug");
  EXPECT_THAT(refusal_of([&] { tune::find_batch(trial, {.start = 0}); }),
              testing::HasSubstr("start 0"));
}

}  // namespace
}  // namespace fusedstep::test
