#include <map>
#include <tuple>

#include <gmock/gmock.h>

#include <fusedstep/comm/plan/exchange_plan.hpp>

namespace fusedstep::detail {
namespace {

using Sizes = std::vector<std::int64_t>;

constexpr int many = 1024;

/// Returns one rank's plan, as if no other rank needed more memory.
std::unique_ptr<ExchangePlan> plan_of(ExchangeSpec spec, int rank, int ranks) {
  if (spec.options.bucket_bytes == 0) spec.options.bucket_bytes = std::int64_t{1} << 40;
  return std::make_unique<ExchangePlan>(with_defaults(std::move(spec), ranks), rank, ranks,
                                        [](std::int64_t mine) { return mine; });
}

std::vector<int> uneven_groups(int workers) {
  std::vector<int> groups;
  for (int left = workers; left > 0; left -= groups.back())
    groups.push_back(std::min(left, groups.size() % 3 == 0 ? 8 : 5));
  return groups;
}

/// Returns a spec for each operation. The sums have as many workers as ranks, more or fewer, and
/// some have groups.
std::vector<ExchangeSpec> every_kind(const Sizes& sizes, const char* codec) {
  const AllReduceOptions plain{.codec = codec};
  const AllReduceOptions copy = to_all_reduce_options({.codec = codec});
  Sizes shards(many, sizes.back() / many);
  return {{Operation::all_reduce, sizes, plain},
          {Operation::all_reduce, sizes, AllReduceOptions{.codec = codec, .workers = 1500}},
          {Operation::all_reduce, sizes,
           AllReduceOptions{.codec = codec, .groups = uneven_groups(many)}},
          {Operation::all_reduce, sizes,
           AllReduceOptions{.codec = codec, .groups = uneven_groups(700)}},
          {Operation::reduce_scatter, shards,
           AllReduceOptions{.codec = codec, .groups = uneven_groups(2100)}},
          {Operation::all_gather, shards, copy},
          {Operation::broadcast, sizes, copy, {}, 77}};
}

TEST(PlanAt1024Ranks, BoundsBuffersAndMessagesPast2GiB) {
  const Sizes sizes{5, (std::int64_t{1} << 31) + 5};
  for (const char* codec : {"exact", "sign"}) {
    for (const ExchangeSpec& spec : every_kind(sizes, codec)) {
      const auto plan = plan_of(spec, 77, many);
      EXPECT_LE(plan->routes().buffer_bytes(), ExchangePlan::buffer_budget);
      EXPECT_LE(plan->most_transfers(), 2U * many);
      std::int64_t pieces = 0;
      plan->each_bucket([&](const Bucket& bucket) {
        bucket.each_run(bucket.all(),
                        [&](PieceRange run, LayoutOffset /*start*/) { pieces += run.count(); });
      });
      EXPECT_EQ(pieces, plan->layout().all().end);
    }
  }
  const auto plan = plan_of({Operation::all_reduce, sizes, AllReduceOptions()}, 77, many);
  EXPECT_NEAR(static_cast<double>(plan->bytes_sent()), 2 * 4 * 0x1p31, 0.5 * 4 * 0x1p31);
}

/// Calls `use(stage, rank, transfers)` for one bucket on all ranks, and checks that they stay
/// within the buffers.
template <class Use>
void each_rank(const ExchangeSpec& given, const Use& use) {
  const auto plan = plan_of(given, 0, many);
  const BucketPlan buckets(plan->layout(), plan->spec(), many, std::int64_t{1} << 40);
  Bucket bucket(many);
  buckets.fill(0, bucket);
  Transfers transfers;
  for (int rank = 0; rank < many; ++rank) {
    const Routes routes(plan->spec(), plan->topology(), buckets, rank, false);
    for (const Stage stage : routes.stages()) {
      routes.list(stage, bucket, transfers);
      const auto inside = [&](const Transfer& one) {
        return one.offset >= 0 && one.offset + one.bytes <= routes.buffer_bytes();
      };
      ASSERT_TRUE(std::ranges::all_of(transfers.sends, inside) &&
                  std::ranges::all_of(transfers.receives, inside));
      use(stage, rank, transfers);
    }
  }
}

TEST(PlanAt1024Ranks, MatchesEachSendWithAReceive) {
  for (const ExchangeSpec& spec : every_kind({5, 1'500'001}, "int4")) {
    // For each stage and pair of ranks, these hold a checksum of the lengths in their order.
    std::map<Stage, std::vector<std::uint64_t>> sent;
    std::map<Stage, std::vector<std::uint64_t>> received;
    std::int64_t count = 0;
    each_rank(spec, [&](Stage stage, int rank, const Transfers& transfers) {
      const auto add = [&](auto& sums, std::size_t from, std::size_t to, std::int64_t bytes) {
        sums[stage].resize(std::size_t{many} * many);
        std::uint64_t& sum = sums[stage][from * many + to];
        sum = sum * 1'000'003 + bytes;
      };
      for (const Transfer& send : transfers.sends) add(sent, rank, send.peer, send.bytes);
      for (const Transfer& receive : transfers.receives)
        add(received, receive.peer, rank, receive.bytes);
      count += std::ssize(transfers.sends);
    });
    EXPECT_TRUE(sent == received);
    EXPECT_GT(count, many);
  }
}

TEST(PlanAt1024Ranks, SendsOnlyEachGroupsEncodedSumAndTheResultBetweenNodes) {
  constexpr int on_node = 8;
  constexpr int nodes = many / on_node;
  const ExchangeSpec spec{
      Operation::all_reduce,
      {1 << 20},
      AllReduceOptions{.codec = "sign", .groups = std::vector<int>(nodes, on_node)}};
  std::int64_t crossing = 0;
  each_rank(spec, [&](Stage /*stage*/, int rank, const Transfers& transfers) {
    for (const Transfer& send : transfers.sends)
      crossing += send.peer / on_node != rank / on_node ? send.bytes : 0;
  });
  EXPECT_EQ(crossing, 2 * (nodes - 1) * 1024 * 136);
}

TEST(PlanOfBuckets, EndsThemAtTheSplitsAndAtTheSize) {
  const auto ends_of = [](const AllReduceOptions& options) {
    Sizes ends;
    plan_of({Operation::all_reduce, {1024, 0, 2048, 5000, 1}, options}, 0, 2)
        ->each_bucket([&](const Bucket& bucket) { ends.push_back(bucket.shards.back().end); });
    return ends;
  };
  EXPECT_THAT(ends_of({}), testing::ElementsAre(9));
  EXPECT_THAT(ends_of({.bucket_splits = {0, 1, 2, 4}}), testing::ElementsAre(1, 3, 9));
  EXPECT_THAT(ends_of({.bucket_bytes = 12'288, .bucket_splits = {0}}),
              testing::ElementsAre(1, 4, 7, 9));
}

TEST(PlanOfBuckets, KeepsBuffersBoundedWhereSmallTensorsTravelExactly) {
  Sizes sizes(20'000, 4000);
  sizes.push_back(1 << 30);
  const auto plan = plan_of({Operation::all_reduce, sizes,
                             AllReduceOptions{.codec = "sign", .encoding = {.exact_below = 4096}}},
                            3, 16);
  EXPECT_LE(plan->routes().buffer_bytes(), ExchangePlan::buffer_budget);
}

TEST(Workers, AreAssignedToRanksInOrderAndEvenly) {
  for (const int ranks : {1, 3, 1024}) {
    for (const int workers : {1, 4, max_workers}) {
      int next = 0;
      for (int rank = 0; rank < ranks; ++rank) {
        const WorkerRange range = workers_of_rank(rank, ranks, workers);
        ASSERT_EQ(range.first, next);
        ASSERT_LE(range.count, (workers + ranks - 1) / ranks);
        next += range.count;
      }
      EXPECT_EQ(next, workers);
    }
  }
}

}  // namespace
}  // namespace fusedstep::detail
