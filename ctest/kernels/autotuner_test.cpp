// Tests of the choices that are made by timing. Each has a clock of its own, and runs no kernel to
// be timed.
#include <atomic>
#include <thread>

#include <gmock/gmock.h>

#include <fusedstep/ctest/support/arrays.hpp>
#include <fusedstep/kernels/codec/codec.hpp>
#include <fusedstep/kernels/core/autotuner.hpp>
#include <fusedstep/kernels/core/processor.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>

namespace fusedstep::test {
namespace {

using detail::Autotuner;
using detail::KernelSpec;
using testing::ElementsAre;
using testing::Pair;

/// Returns what a limit of two threads comes to here.
std::string two_threads() { return Executor::host().concurrency() > 1 ? "2" : "1"; }

TEST(Trials, TakeTurnsAndKeepEachCandidatesShortestTime) {
  std::vector<std::size_t> order;
  const std::vector<double> times{9, 5, 4, 2, 3, 8};
  const auto trial = [&](std::size_t candidate) {
    order.push_back(candidate);
    return times.at(order.size() - 1);
  };
  EXPECT_THAT(detail::time_in_turns(2, trial, {.rounds = 3}), ElementsAre(2, 4));
  EXPECT_THAT(order, ElementsAre(0, 1, 1, 0, 0, 1));
}

TEST(Trials, FillATurnAndEndItOnAClockThatStandsStill) {
  std::vector<int> runs(3);
  const auto trial = [&](std::size_t candidate) {
    ++runs[candidate];
    return std::vector<double>{1, 100, 0}[candidate];
  };
  detail::time_in_turns(3, trial, {.rounds = 1, .min_runs = 2, .min_seconds = 10});
  EXPECT_THAT(runs, ElementsAre(10, 2, 1024));
}

TEST(Trials, DoNotCountTheWarmUp) {
  const std::vector<double> times{1, 1, 4, 3, 5};
  std::size_t runs = 0;
  EXPECT_THAT(detail::time_in_turns(1, [&](std::size_t) { return times.at(runs++); },
                                    {.rounds = 1, .min_seconds = 10, .warm_up_seconds = 2.5}),
              ElementsAre(3));
}

TEST(Trials, LeaveTheDefaultOnlyForAClearGain) {
  EXPECT_EQ(detail::pick_fastest(std::vector{1.0, 0.98, 2.0}), 0);
  EXPECT_EQ(detail::pick_fastest(std::vector{1.0, 0.9, 0.8}), 2);
  EXPECT_EQ(detail::pick_fastest(std::vector{0.0, 0.0}), 0);
}

TEST(Trials, AreNotDecidedByOneLuckyTurnOrByAChangeOfPace) {
  const auto winner_of = [](const std::vector<double>& times) {
    std::size_t runs = 0;
    return detail::vote_in_turns(2, [&](std::size_t) { return times.at(runs++); }, {.rounds = 2});
  };
  // The turns go A B, B A, A B and so on.
  EXPECT_EQ(winner_of({5, 3, 6, 5, 5, 6}), 0);
  EXPECT_EQ(winner_of({2, 3, 3, 4, 4, 3, 3, 4, 4, 3}), 1);
  // Here A is the faster, but only in the second of two turns in a row.
  EXPECT_EQ(winner_of({9, 6, 6, 9, 5, 6, 6, 9, 5, 6}), 0);
}

/// An autotuner on a machine where a candidate takes as long as `cost` says.
class Autotuning : public testing::Test {
 protected:
  void SetUp() override {
    if (simd.size() < 3) GTEST_SKIP() << "there are not two vector widths here";
  }

  static KernelSpec kernel_of(std::int64_t values, const char* variant = "plain") {
    return {.name = "k",
            .variant = variant,
            .tensors = 2,
            .values = values,
            .bytes = 16 * values,
            .prefetches = true,
            .overwrites = true,
            .plan_trial = [](const Executor&, detail::Scratch&) { return [] {}; }};
  }

  Choices choose(const KernelSpec& kernel, const Executor& executor = Executor::host()) {
    return detail::choices_of(std::vector{tuner.tune(executor, kernel)});
  }

  /// Makes every setting but the default a little faster.
  double against_defaults(const Tuning& tuning) const {
    return 1 - 0.15 * ((tuning.simd != simd.back() ? 1 : 0) + (tuning.threads == 1 ? 1 : 0) +
                       (tuning.prefetch_bytes == 2048 ? 1 : 0) +
                       (tuning.streaming_stores == false ? 1 : 0));
  }

  static constexpr std::int64_t large = 1 << 24;
  std::vector<std::string_view> simd = available_simd();
  std::function<double(const Tuning&)> cost = [](const Tuning&) { return 1.0; };
  std::atomic<int> runs = 0;
  Autotuner tuner{[this](const Executor& candidate, const KernelSpec::Run&) {
    ++runs;
    return cost(candidate.tuning());
  }};
};

TEST_F(Autotuning, KeepsTheDefaultsInATie) {
  const std::string threads = Executor::host().concurrency() > 1 ? "all" : "1";
  EXPECT_THAT(choose(kernel_of(large)),
              ElementsAre(Pair("k.prefetch", "1024"), Pair("k.simd", simd.back()),
                          Pair("k.streaming_stores", "on"), Pair("k.threads", threads)));
  EXPECT_THAT(choose(kernel_of(1000)),
              ElementsAre(Pair("k.prefetch", "384"), Pair("k.simd", simd.back()),
                          Pair("k.streaming_stores", "off"), Pair("k.threads", threads)));
}

TEST_F(Autotuning, TakesWhatIsFasterForLargeWork) {
  cost = [&](const Tuning& tuning) { return against_defaults(tuning); };
  EXPECT_THAT(choose(kernel_of(large), Executor::host({.threads = 2})),
              ElementsAre(Pair("k.prefetch", "2048"), Pair("k.simd", simd[simd.size() - 2]),
                          Pair("k.streaming_stores", "off"), Pair("k.threads", two_threads())));
}

TEST_F(Autotuning, StreamsResultsOfMiddleSizeOnlyIfThatIsFaster) {
  cost = [](const Tuning& tuning) { return tuning.streaming_stores == true ? 1.0 : 2.0; };
  EXPECT_EQ(choose(kernel_of(1 << 20))["k.streaming_stores"], "on");
  EXPECT_EQ(choose(kernel_of(1 << 16))["k.streaming_stores"], "off");
}

TEST_F(Autotuning, TriesOneThreadForTinyWorkAlone) {
  if (Executor::host().concurrency() == 1) GTEST_SKIP() << "there is one thread";
  cost = [&](const Tuning& tuning) { return against_defaults(tuning); };
  EXPECT_EQ(choose(kernel_of(1000))["k.threads"], "1");
  EXPECT_EQ(choose(kernel_of(large))["k.threads"], "all");
}

TEST_F(Autotuning, IsNotMisledByAnInterruptedTurn) {
  // The narrower width is the faster, but its first turn is interrupted.
  int narrow_runs = 0;
  cost = [&](const Tuning& tuning) {
    if (tuning.simd == simd.back()) return 1.0;
    return ++narrow_runs <= 2 ? 50 : 0.5;
  };
  EXPECT_EQ(choose(kernel_of(1000))["k.simd"], simd[simd.size() - 2]);
}

TEST_F(Autotuning, TimesNothingThatIsForcedOrIsNoVectorKernel) {
  const Tuning forced{
      .simd = std::string(simd[1]), .threads = 2, .prefetch_bytes = 64, .streaming_stores = false};
  EXPECT_THAT(choose(kernel_of(large), Executor::host(forced)),
              ElementsAre(Pair("k.prefetch", "64"), Pair("k.simd", simd[1]),
                          Pair("k.streaming_stores", "off"), Pair("k.threads", two_threads())));
  EXPECT_EQ(choose(kernel_of(1000), Executor::host(forced))["k.threads"], two_threads());
  EXPECT_THAT(choose(kernel_of(large), Executor::host({.simd = "portable"})),
              ElementsAre(Pair("k.simd", "portable")));
  Tuning too_many = forced;
  too_many.threads = 60'000;
  EXPECT_EQ(choose(kernel_of(large), Executor::host(too_many))["k.threads"],
            std::to_string(Executor::host().concurrency()));
  EXPECT_THAT(choose(kernel_of(large), Executor::emulated_gpu()), testing::IsEmpty());
  choose(kernel_of(large), Executor::host().for_trials());
  EXPECT_EQ(runs, 0);
}

TEST_F(Autotuning, TimesEachKernelOnceForAllPlansAndThreads) {
  const Executor executor = Executor::host();
  choose(kernel_of(1000));
  const int once = runs;
  ASSERT_GT(once, 0);
  for (int values = 1000; values < 1030; ++values) choose(kernel_of(values));
  EXPECT_EQ(runs, once);

  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads)
    thread = std::jthread([&] { choose(kernel_of(1000, "other"), executor); });
  threads.clear();
  EXPECT_EQ(runs, 2 * once);
}

TEST_F(Autotuning, KeepsTheDefaultIfATrialHasNoMemory) {
  KernelSpec kernel = kernel_of(1000);
  kernel.plan_trial = [](const Executor&, detail::Scratch&) -> KernelSpec::Run {
    throw std::bad_alloc();
  };
  EXPECT_EQ(choose(kernel)["k.simd"], simd.back());
}

TEST(Choices, NameEachPassOfAnOptimizerAndEachKernelOfACodec) {
  const std::string simd(available_simd().back());
  if (simd == "portable") GTEST_SKIP() << "there are no vector kernels here";
  const Executor executor = Executor::host({.simd = simd, .threads = 2, .streaming_stores = true});
  const std::string streams = detail::has_streaming_stores ? "on" : "off";
  Arrays arrays(executor);
  const Optimizer optimizer(
      executor, {arrays.add(Values(9, 1)), arrays.add_as(DataType::bf16, Values(9, 1))}, "adamw");
  EXPECT_THAT(
      optimizer.choices(),
      ElementsAre(Pair("update[0].prefetch", "384"), Pair("update[0].simd", simd),
                  Pair("update[0].threads", two_threads()), Pair("update[1].prefetch", "384"),
                  Pair("update[1].simd", simd), Pair("update[1].streaming_stores", streams),
                  Pair("update[1].threads", two_threads())));
  EXPECT_THAT(Codec(executor, "int8", {100}).choices(),
              ElementsAre(Pair("decode.simd", simd), Pair("decode.streaming_stores", streams),
                          Pair("decode.threads", two_threads()), Pair("encode.simd", simd),
                          Pair("encode.threads", two_threads())));
}

TEST(Choices, AreMadeWithoutTouchingTheWeightsOrTheState) {
  Arrays arrays(Executor::host());
  const Tensor weights = arrays.add(Values(20'000, 3));
  // No other test has this chunk size, so the trials run here.
  const Optimizer optimizer(Executor::host({.chunk_size = 4128}), {weights}, "adamw");
  EXPECT_THAT(arrays.read(weights), testing::Each(3));
  EXPECT_THAT(arrays.read(optimizer.state(1)[0]), testing::Each(0));
  EXPECT_THAT(optimizer.step_counts(), ElementsAre(0));
}

}  // namespace
}  // namespace fusedstep::test
