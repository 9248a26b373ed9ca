#include <functional>

#include <gmock/gmock.h>

#include <fusedstep/ctest/results/noise.hpp>
#include <fusedstep/results/history/change_points.hpp>

namespace fusedstep::results {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<std::size_t> steps_in(const std::vector<double>& values) {
  std::vector<std::size_t> steps;
  for (const Segment& segment : find_change_points(values, 0.05, 0.005).segments) {
    if (segment.begin > 0) steps.push_back(segment.begin);
  }
  return steps;
}

std::vector<double> noisy(int count, double size, int seed,
                          const std::function<double(int)>& level) {
  test::Noise noise(seed);
  std::vector<double> values(count);
  for (int i = 0; i < count; ++i) values[i] = level(i) + size * noise.normal();
  return values;
}

TEST(ChangePoints, AStepIsFoundAtItsRunInSeriesOfAnyLength) {
  for (const int count : {6, 10, 30, 1000}) {
    for (const int at : {3, count / 2, count - 3}) {
      for (int seed = 0; seed < 10; ++seed) {
        const auto values = noisy(count, 0.01, seed, [&](int i) { return i < at ? -7 : -6.7; });
        EXPECT_THAT(steps_in(values), ElementsAre(at)) << count << " runs, seed " << seed;
      }
    }
  }
}

TEST(ChangePoints, AShortSegmentInALongSeriesHasTwoSteps) {
  const auto level = [](int i) { return i >= 4000 && i < 4005 ? 0.2 : 0; };
  EXPECT_THAT(steps_in(noisy(10'000, 0.02, 1, level)), ElementsAre(4000, 4005));
}

TEST(ChangePoints, OutliersAreNoSteps) {
  for (const int at : {0, 1, 9, 18, 19}) {
    for (const int width : {1, 2}) {
      const auto level = [&](int i) { return i >= at && i < at + width ? 1 : 0; };
      EXPECT_THAT(steps_in(noisy(20, 0.01, at, level)), IsEmpty()) << at;
    }
  }
}

TEST(ChangePoints, AnOutlierDoesNotHideAStep) {
  const auto level = [](int i) { return (i < 8 ? 0 : 0.15) + (i == 3 ? 1 : 0); };
  for (int seed = 0; seed < 20; ++seed)
    EXPECT_THAT(steps_in(noisy(14, 0.01, seed, level)), ElementsAre(8)) << seed;
}

TEST(ChangePoints, NoiseOfAnyShapeRarelyGivesAStep) {
  test::Noise flips(0);
  const std::vector<std::function<double(int)>> shapes{
      [](int) { return 0; }, [&](int) { return flips.one_in(3) ? 0.4 : 0; },
      [&](int) { return flips.one_in(100) ? 1 : 0; }};
  for (std::size_t shape = 0; shape < shapes.size(); ++shape) {
    for (const int count : {12, 60, 500}) {
      int with_steps = 0;
      for (int seed = 0; seed < 100; ++seed)
        with_steps += steps_in(noisy(count, 0.05, seed, shapes[shape])).empty() ? 0 : 1;
      // In a short series, random flips between two speeds can look just like a step.
      const int allowed = shape == 1 && count == 12 ? 6 : 2;
      EXPECT_LE(with_steps, allowed) << "shape " << shape << ", " << count << " runs";
    }
  }
}

TEST(ChangePoints, AStepBelowTheThresholdIsNoneButASlowDriftAddsUp) {
  EXPECT_THAT(steps_in(noisy(200, 0.001, 0, [](int i) { return i < 100 ? 0 : 0.04; })), IsEmpty());
  EXPECT_THAT(steps_in(noisy(200, 0.01, 0, [](int i) { return i * 0.001; })),
              testing::Not(IsEmpty()));
}

TEST(ChangePoints, SeriesWithoutNoiseOrValuesAreFine) {
  EXPECT_THAT(steps_in({}), IsEmpty());
  EXPECT_THAT(steps_in({1}), IsEmpty());
  EXPECT_THAT(steps_in(std::vector(50, 0.1)), IsEmpty());
  EXPECT_THAT(steps_in({1, 1, 1, 2, 2, 2}), ElementsAre(3));
}

TEST(ChangePoints, TheLastRunsStandOutBeforeTheyAreALevel) {
  for (const int odd : {0, 1, 2}) {
    const auto values = noisy(20, 0.01, 0, [&](int i) { return i < 20 - odd ? 0 : 0.3; });
    EXPECT_EQ(find_change_points(values, 0.05, 0.005).trailing_outliers, odd);
  }
}

}  // namespace
}  // namespace fusedstep::results
