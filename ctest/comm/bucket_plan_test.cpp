#include <gtest/gtest.h>

#include <fusedstep/comm/bucket_plan.hpp>
#include <fusedstep/comm/workers.hpp>

namespace fusedstep::detail {
namespace {

TEST(BucketPlan, GivesEachBlockOneOwnerAndBoundsBucketsAt1024Ranks) {
  const std::vector<std::int64_t> sizes{5, (std::int64_t{1} << 31) + 5};
  const BucketPlan plan(sizes, find_codec("exact"), 1024, 1024, std::int64_t{1} << 40);
  std::int64_t next = 0;
  for (std::int64_t bucket = 0; bucket < plan.bucket_count(); ++bucket) {
    ASSERT_LE(plan.wire_bytes(plan.bucket(bucket)), 4 << 20);
    for (int owner = 0; owner < 1024; ++owner) {
      ASSERT_EQ(plan.share(bucket, owner).begin, next);
      next = plan.share(bucket, owner).end;
    }
  }
  EXPECT_EQ(next, plan.all().end);
  EXPECT_EQ(plan.wire_bytes(plan.all()), 4 * (sizes[0] + sizes[1]));
}

TEST(BucketPlan, SignTakesEightBytesABlockAndAWordFor32Values) {
  const BucketPlan plan(std::vector<std::int64_t>{1024, 33}, find_codec("sign"), 1, 1, 1 << 20);
  EXPECT_EQ(plan.wire_bytes(plan.all()), 136 + 16);
}

TEST(Workers, AreDealtInOrderAndEvenly) {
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
