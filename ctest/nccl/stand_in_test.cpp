// What only the stand-in can show of the NCCL transport: its calls, its threads and its failures.
#include <chrono>
#include <cstring>
#include <optional>
#include <thread>

#include <gmock/gmock.h>
#include <sched.h>

#include <fusedstep/comm/all_reduce.hpp>
#include <fusedstep/ctest/nccl/fixture.hpp>
#include <fusedstep/ctest/support/arrays.hpp>
#include <fusedstep/ctest/support/graph.hpp>
#include <fusedstep/ctest/support/refusal.hpp>

namespace fusedstep::test {
namespace {

using testing::Each;
using testing::HasSubstr;

class NcclOnStandIn : public Nccl {
 protected:
  void SetUp() override {
    if (stand_in == nullptr) GTEST_SKIP() << "this needs with_nccl_stand_in";
    Nccl::SetUp();
  }

  /// Waits for something that another thread does, and returns whether it has happened.
  static bool eventually(const std::function<bool()>& has_happened) {
    for (int i = 0; i < 10000 && !has_happened(); ++i)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return has_happened();
  }
};

TEST_F(NcclOnStandIn, AbortsAfterAnErrorAndLetsNoResultPass) {
  Arrays arrays(gpu);
  const Tensor values = arrays.add(Values(1001, 1));
  const int aborts = stand_in->aborts;
  connect().reset();
  ASSERT_EQ(stand_in->aborts, aborts);

  auto transport = connect(0);
  stand_in->breaks_next_group = true;
  transport->native_sum(values, values);
  EXPECT_THAT(failure_of([&] { arrays.read(values); }), HasSubstr("a peer has gone"));
  EXPECT_EQ(stand_in->aborts, aborts + 1);
  const int groups = stand_in->groups;
  EXPECT_THAT(failure_of([&] { transport->native_sum(values, values); }),
              HasSubstr("a peer has gone"));
  EXPECT_EQ(stand_in->groups, groups);
  // The communicator for messages must not wait for the peer either.
  transport.reset();
  EXPECT_EQ(stand_in->aborts, aborts + 2);
}

TEST_F(NcclOnStandIn, ClosesItsGroupAfterACallIsRefused) {
  Arrays arrays(gpu);
  const Tensor values = arrays.add(Values(1, 1));
  const std::vector<Message> astray{{size, static_cast<std::byte*>(values.data()), 4}};
  const auto send = [&] {
    const auto transport = connect();
    transport->start(gpu, 0, astray, {});
    transport->finish(gpu, 0);
  };
  EXPECT_THAT(failure_of(send), HasSubstr("ncclSend failed"));
  connect()->native_sum(values, values);
  EXPECT_THAT(arrays.read(values), Each(size));
}

TEST_F(NcclOnStandIn, MakesOneGroupOfAllThatWasStartedBeforeAFinish) {
  if (size == 1) GTEST_SKIP() << "this needs several ranks";
  const auto transport = connect();
  RankValues values(gpu, *transport);
  values.write(5);
  const int groups = stand_in->groups;
  // A channel without messages ends the group too, since other ranks may have some on it.
  transport->start(gpu, 0, {}, {});
  transport->start(gpu, 1, values.sends, {});
  transport->start(gpu, 2, {}, values.receives);
  EXPECT_EQ(stand_in->groups, groups);
  for (const int channel : {0, 1, 2}) {
    transport->finish(gpu, channel);
    EXPECT_EQ(stand_in->groups, groups + 1);
  }
  values.expect_all_from(5);

  transport->start(gpu, 0, values.sends, values.receives);
  transport->cancel();
  transport->finish(gpu, 0);
  EXPECT_EQ(stand_in->groups, groups + 1);
}

TEST_F(NcclOnStandIn, HasFewerGroupsThanBuckets) {
  if (size == 1) GTEST_SKIP() << "this needs several ranks";
  constexpr int buckets = 20;
  const int bucket_values = 1024 * size;
  Arrays arrays(gpu);
  const Tensor values = arrays.add(Values(std::size_t{buckets} * bucket_values, 1));
  AllReduce sum(gpu, connect(), {values.size()}, {.bucket_bytes = std::int64_t{4} * bucket_values});
  const int groups = stand_in->groups;
  sum.run({values});
  EXPECT_THAT(stand_in->groups - groups, testing::AllOf(testing::Gt(4), testing::Le(buckets / 2)));
  EXPECT_THAT(arrays.read(values), Each(size));
}

TEST_F(NcclOnStandIn, StartsNoThreadForANativeSum) {
  Arrays arrays(gpu);
  const Tensor values = arrays.add(Values(1, 1));
  const auto transport = connect();
  const int groups = stand_in->groups;
  const int threads = stand_in->group_threads;
  for (int call = 0; call < 3; ++call) transport->native_sum(values, values);
  EXPECT_EQ(stand_in->groups, groups + 3);
  EXPECT_EQ(stand_in->group_threads, threads);
  EXPECT_THAT(arrays.read(values), Each(size * size * size));
}

TEST_F(NcclOnStandIn, NeverGivesUpOnAGraphThatIsNotRunning) {
  if (size == 1) GTEST_SKIP() << "this needs several ranks";
  const int communicators = stand_in->communicators;
  auto transport = connect(short_timeout());
  RankValues values(gpu, *transport);
  std::optional<Graph> graph(std::in_place, gpu, [&] { values.exchange(); });
  graph->replay();
  gpu.fence();
  std::this_thread::sleep_for(std::chrono::duration<double>(1.2 * short_timeout()));
  values.write(3);
  graph->replay();
  values.expect_all_from(3);

  // Nor does the transport wait for ever for a graph that outlives it.
  transport.reset();
  EXPECT_EQ(stand_in->communicators, communicators + 1);
  graph.reset();
  EXPECT_TRUE(eventually([&] { return stand_in->communicators == communicators; }));
}

/// Pins the calling thread to the CPU that it is on, for its lifetime.
class PinnedForTest {
 public:
  PinnedForTest() {
    sched_getaffinity(0, sizeof before_, &before_);
    cpu_set_t mask;
    std::memset(&mask, 0xff, sizeof mask);
    sched_setaffinity(0, sizeof mask, &mask);
    allowed_ = cpus();
    CPU_ZERO(&mask);
    CPU_SET(sched_getcpu(), &mask);
    sched_setaffinity(0, sizeof mask, &mask);
  }
  ~PinnedForTest() { sched_setaffinity(0, sizeof before_, &before_); }
  PinnedForTest(const PinnedForTest&) = delete;
  PinnedForTest& operator=(const PinnedForTest&) = delete;

  int allowed() const { return allowed_; }
  static int cpus() {
    cpu_set_t mask;
    sched_getaffinity(0, sizeof mask, &mask);
    return CPU_COUNT(&mask);
  }

 private:
  cpu_set_t before_{};
  int allowed_ = 0;
};

TEST_F(NcclOnStandIn, StartsNoThreadOnTheCoreOfAPinnedCaller) {
  Arrays arrays(gpu);
  const Tensor values = arrays.add(Values(1001, 1));
  gpu.fence();  // The emulator's own threads must not start pinned.
  const PinnedForTest pinned;
  if (std::ranges::min(detail::gather(*world(), pinned.allowed())) == 1)
    GTEST_SKIP() << "this needs two CPUs";
  stand_in->fewest_cpus_of_parent = INT_MAX;
  stand_in->cpus_of_watchdog = 0;
  {
    const auto transport = connect();
    EXPECT_EQ(PinnedForTest::cpus(), 1);
    AllReduce(gpu, transport, {values.size()}).run({values});
    transport->native_sum(values, values);
    EXPECT_TRUE(eventually([&] { return stand_in->cpus_of_watchdog > 0; }));
  }
  EXPECT_EQ(stand_in->fewest_cpus_of_parent, pinned.allowed());
  EXPECT_EQ(stand_in->cpus_of_watchdog, pinned.allowed());
  EXPECT_EQ(PinnedForTest::cpus(), 1);
}

}  // namespace
}  // namespace fusedstep::test
