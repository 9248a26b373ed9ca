// These tests run alone and on several ranks. No test may return early on only some of the ranks.
#include <chrono>
#include <numeric>
#include <thread>

#include <gmock/gmock.h>

#include <fusedstep/ctest/comm/checked.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/ctest/support/refusal.hpp>

namespace fusedstep::test {
namespace {

using reference::Worker;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using Checked = CheckedSum<float>;

class Exchange : public OnEveryBackend {};

std::vector<Worker> each_with(const std::vector<Values>& gradients) {
  std::vector<Worker> workers;
  workers.reserve(gradients.size());
  for (const Values& gradient : gradients) workers.push_back({{gradient}});
  return workers;
}

TEST_P(Exchange, MatchesTheReferenceWithAnySettings) {
  Random random(2);
  for (const CodecInfo& codec : codec_table()) {
    for (const int workers : {1, 2, 3, 4, 7, 13}) {
      // The emulated GPU is slow, so it takes only two of the counts.
      if (executor().is_emulated() && workers != 1 && workers != 4) continue;
      check_random_sum<float, AllReduce>(executor(), codec, workers, random);
    }
    check_random_sum<double, AllReduce>(executor(), codec, 5, random);
  }
}

TEST_P(Exchange, WorksWithFewerBlocksThanRanks) {
  Random random(3);
  for (const CodecInfo& codec : codec_table()) {
    for (const std::int64_t size : {0, 1, 2, 7, 33}) {
      Checked exchange(executor(), {size}, {.codec = std::string(codec.name), .workers = 3});
      for (int step = 0; step < 2; ++step) exchange.run(random_workers<float>(3, {size}, random));
    }
  }
}

TEST_P(Exchange, KeepsZerosAndSubnormalsFinite) {
  Checked exchange(executor(), {1024}, {.codec = "sign", .workers = 1});
  EXPECT_THAT(exchange.run(each_with({Values(1024)})), Each(0.0F));
  Values tiny(1024, 1e-40F);
  tiny[5] = 3e-40F;
  EXPECT_THAT(exchange.run(each_with({tiny})), Each(testing::FloatNear(1e-40F, 1e-42F)));
  EXPECT_THAT(Arrays(executor()).read(exchange.real().owner_residual()), Each(0.0F));
}

TEST_P(Exchange, SkipsOnAllRanksAndKeepsTheResiduals) {
  Checked exchange(executor(), {4}, {"sign", Reduction::mean, 2, true});
  const Values fine{1, 3, -2, -6};
  EXPECT_THAT(exchange.run(each_with({fine, fine})), ElementsAre(2, 2, -4, -4));
  for (const float bad : {NAN, -INFINITY, 3e38F, 0x1.000002p100F}) {
    EXPECT_THAT(exchange.run(each_with({fine, {1, 1, 1, bad}})), testing::IsEmpty());
  }
  EXPECT_THAT(exchange.run({{{fine}, 0}, {{fine}, 0}}), testing::IsEmpty());
  EXPECT_THAT(exchange.run(each_with({fine, fine})), testing::Contains(-8));
}

TEST_P(Exchange, TakesTheMeanOverSamplesAndNotOverRanks) {
  Checked exchange(executor(), {1}, {"exact", Reduction::mean, 4});
  EXPECT_THAT(exchange.run(each_with({{1}, {2}, {3}, {10}})), ElementsAre(4));
  Checked grouped(executor(), {1},
                  {.codec = "int8", .reduction = Reduction::mean, .groups = {3, 1}});
  EXPECT_THAT(grouped.run(each_with({{1}, {2}, {3}, {10}})), ElementsAre(testing::FloatEq(4)));
}

TEST_P(Exchange, AddsSmallFloatsInFullPrecision) {
  Checked exchange(executor(), {1}, {"f16", Reduction::mean, 2});
  EXPECT_THAT(exchange.run(each_with({{40'000}, {40'000}})), ElementsAre(40'000));
  Checked grouped(executor(), {1}, {.codec = "f16", .reduction = Reduction::mean, .groups = {2}});
  EXPECT_THAT(grouped.run(each_with({{40'000}, {40'000}})), ElementsAre(40'000));
}

TEST_P(Exchange, SkipsWhatWouldOverflow) {
  for (const CodecInfo& codec : codec_table()) {
    Checked exchange(executor(), {1}, {std::string(codec.name), Reduction::sum, 2, true});
    EXPECT_THAT(exchange.run(each_with({{3e38F}, {3e38F}})), testing::IsEmpty());
  }
}

void expect_nothing_lost(const CodecInfo& codec) {
  const auto transport = world();
  AllReduce all_reduce(Executor::host(), transport, {3000},
                       {.codec = std::string(codec.name), .bucket_bytes = 4096});
  const Arrays host(Executor::host());
  Random random(10 + transport->rank());
  // Each value has its own weight, so that errors cannot cancel within a block.
  const auto weighted = [](const Values& values) {
    double sum = 0;
    for (std::size_t i = 0; i < values.size(); ++i)
      sum += static_cast<double>(values[i]) * static_cast<double>(i % 1024 % 7);
    return sum;
  };
  double mine = 0;
  double received = 0;
  for (int step = 0; step < 50; ++step) {
    Values values = random.values(3000);
    mine += weighted(values);
    all_reduce.run({Tensor(values.data(), 3000)});
    received += weighted(values);
  }
  mine -= weighted(host.read(all_reduce.worker_residual(0))) +
          weighted(host.read(all_reduce.owner_residual()));
  const std::vector<double> all = detail::gather(*transport, mine);
  EXPECT_NEAR(std::reduce(all.begin(), all.end()), received, 0.05) << codec.name;
}

TEST(InPlace, LosesNothingOverManySteps) {
  for (const CodecInfo& codec : codec_table()) expect_nothing_lost(codec);
}

void alternate_sizes(const std::shared_ptr<Transport>& transport) {
  AllReduce small(Executor::host(), transport, {64});
  AllReduce large(Executor::host(), transport, {65'536}, {.bucket_bytes = 32'768});
  int wrong = 0;
  for (int turn = 0; turn < 1000; ++turn) {
    if (transport->rank() == 1 && turn % 25 == 0)
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    Values values(turn % 2 == 0 ? 64 : 65'536, static_cast<float>(turn));
    (turn % 2 == 0 ? small : large).run({Tensor(values.data(), values.size())});
    wrong += values != Values(values.size(), static_cast<float>(turn * transport->size())) ? 1 : 0;
  }
  EXPECT_EQ(wrong, 0);
}

TEST(InPlace, AlternatesSizesWithOneRankSlow) {
  for (const Link link : {Link::messages, Link::windows}) alternate_sizes(world(link));
}

std::string refusal_to_build(const Sizes& sizes, const AllReduceOptions& options) {
  return refusal_of([&] { return AllReduce(Executor::host(), world(), sizes, options); });
}

TEST(AllReduceRefusal, NamesTheCause) {
  EXPECT_THAT(refusal_to_build({1}, {.codec = "zip"}), HasSubstr("'zip'; choose from exact, sign"));
  EXPECT_THAT(refusal_to_build({1}, {.workers = -2}), HasSubstr("workers is -2"));
  EXPECT_THAT(refusal_to_build({1, -1}, {}), HasSubstr("tensor 1 has the negative size"));
  EXPECT_THAT(refusal_to_build({1}, {.workers = 5, .groups = {3, 1}}),
              HasSubstr("hold 4 workers, but there are 5"));
  EXPECT_THAT(refusal_to_build({1}, {.groups = {3, 0}}), HasSubstr("a group has 0 workers"));
  EXPECT_THAT(refusal_to_build({1, 1}, {.bucket_splits = {2}}),
              HasSubstr("split 2 is not one of the 2 tensors"));
  EXPECT_THAT(refusal_to_build({1, 1}, {.bucket_splits = {1, 0}}), HasSubstr("0 follows 1"));
  AllReduce all_reduce(Executor::host(), world(), {2});
  Values three(3);
  EXPECT_THAT(refusal_of([&] { all_reduce.run({Tensor(three.data(), 3)}); }),
              HasSubstr("result 0 has 3 values; expected 2"));
  EXPECT_THAT(refusal_of([&] { all_reduce.run({Tensor(three.data(), 2)}, -1); }),
              HasSubstr("-1 samples"));
}

TEST(AllReduceRefusal, ReachesAllRanksIfOneDisagrees) {
  if (world()->size() == 1) GTEST_SKIP() << "this needs several ranks";
  const bool odd = world()->rank() == 1;
  EXPECT_THAT(refusal_to_build({1}, {.codec = odd ? "zip" : "sign"}),
              HasSubstr("the codec: rank 0 has sign, rank 1 has zip"));
  EXPECT_THAT(refusal_to_build({5, 5, odd ? 7 : 6, 5, odd ? 6 : 7}, {}),
              HasSubstr("the tensor sizes, at index 2: rank 0 has 6, rank 1 has 7"));
  EXPECT_THAT(refusal_to_build(Sizes(odd ? 2 : 1), {}),
              HasSubstr("rank 0 has 1 of them, rank 1 has 2"));
  const std::pair<AllReduceOptions, const char*> differences[] = {
      {{.reduction = Reduction::mean}, "reduction"},
      {{.workers = 99}, "workers"},
      {{.guard = true}, "guard"},
      {{.bucket_bytes = 1}, "bucket_bytes"},
      {{.bucket_splits = {0}}, "bucket_splits"},
      {{.type = DataType::f64}, "type"},
      {{.residuals = false}, "residuals"},
      {{.groups = {1}}, "groups"},
      {{.encoding = {.block = 5}}, "block"},
      {{.columns = {5}}, "columns"},
      {{.encoding = {.sign_mode = SignMode::deviation}}, "sign mode"},
      {{.encoding = {.rounding = Rounding::stochastic}}, "rounding"},
      {{.encoding = {.seed = 1}}, "seed"},
      {{.encoding = {.exact_below = 1}}, "exact_below"}};
  for (const auto& [options, name] : differences) {
    EXPECT_THAT(refusal_to_build({1}, odd ? options : AllReduceOptions()),
                testing::AllOf(HasSubstr("ranks disagree"), HasSubstr(name)));
  }
}

TEST(AllReduceRefusal, ReachesAllRanksOfAMeanIfOneLeavesATensorOut) {
  if (world()->size() == 1) GTEST_SKIP() << "this needs several ranks";
  // The codec's own block is the same whether or not it is written out.
  AllReduce mean(Executor::host(), world(), {1},
                 {.codec = "sign",
                  .reduction = Reduction::mean,
                  .encoding = {.block = world()->rank() == 1 ? 1024 : 0}});
  float value = 5;
  const Tensor tensor(&value, 1);
  EXPECT_THAT(refusal_of([&] { mean.run({world()->rank() == 1 ? Tensor() : tensor}); }),
              HasSubstr("ranks 0 and 1 leave out different tensors"));
  EXPECT_FALSE(mean.run({tensor}).skipped());
  EXPECT_EQ(value, 5);
}

INSTANTIATE_TEST_SUITE_P(On, Exchange, every_backend(), backend_name);

}  // namespace
}  // namespace fusedstep::test
