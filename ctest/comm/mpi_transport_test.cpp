#include <chrono>
#include <cstdlib>
#include <thread>

#include <gmock/gmock.h>

#include <fusedstep/comm/broadcast.hpp>
#include <fusedstep/comm/mpi/network.hpp>
#include <fusedstep/comm/mpi_transport.hpp>
#include <fusedstep/comm/nccl_transport.hpp>
#include <fusedstep/ctest/comm/checked.hpp>
#include <fusedstep/ctest/support/refusal.hpp>

namespace fusedstep::test {
namespace {

using testing::Each;
using testing::HasSubstr;

class OnSeveralRanks : public testing::Test {
 protected:
  void SetUp() override {
    if (size == 1) GTEST_SKIP() << "this needs several ranks";
  }

  const int rank = world()->rank(), size = world()->size();
};

TEST_F(OnSeveralRanks, WorkOnAPartOfTheWorld) {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
  const auto transport = shared_window_transport(half);
  MPI_Comm_free(&half);
  Values values(40'000, static_cast<float>(1 + rank % 2));
  AllReduce(Executor::host(), transport, {40'000}).run({Tensor(values.data(), values.size())});
  EXPECT_THAT(values, Each((1 + rank % 2) * ((size + 1 - rank % 2) / 2)));
}

TEST_F(OnSeveralRanks, FallBackToMessagesWithoutMemoryForWindows) {
  float value = 1;
  AllReduce(Executor::host(), shared_window_transport(MPI_COMM_WORLD, {}, {.bytes = 100}), {1})
      .run({Tensor(&value, 1)});
  EXPECT_EQ(value, size);
  EXPECT_THAT(refusal_of([] { return shared_window_transport(MPI_COMM_WORLD, {}, {100, true}); }),
              HasSubstr("too little room"));
}

TEST_F(OnSeveralRanks, UseSharedMemoryOnlyWithWindows) {
  EXPECT_TRUE(world(Link::windows)->uses_shared_memory());
  EXPECT_FALSE(world(Link::messages)->uses_shared_memory());
  EXPECT_FALSE(shared_window_transport(MPI_COMM_WORLD, {}, {.bytes = 100})->uses_shared_memory());
}

TEST_F(OnSeveralRanks, AgreeOnAMeasuredPathUnlessItIsForced) {
  const auto choices_on = [](const std::shared_ptr<Transport>& transport, const Tuning& tuning) {
    Values values(100'000, 1);
    AllReduce sum(Executor::host(tuning), transport, {100'000});
    sum.run({Tensor(values.data(), values.size())});
    EXPECT_THAT(values, Each(transport->size()));
    return sum.choices();
  };
  const auto either = shared_window_transport(MPI_COMM_WORLD);
  EXPECT_THAT(either->paths(), testing::Contains(testing::Field(&MessagePath::window, false)));
  const std::string chosen = choices_on(either, {}).at("transport");
  EXPECT_THAT(detail::gather_text(*world(), chosen), Each(chosen));

  EXPECT_EQ(choices_on(world(Link::messages), {}).at("transport"), "mpi");
  const auto windows =
      shared_window_transport(MPI_COMM_WORLD, {.pipeline_chunk = 2048}, {.required = true});
  const Choices forced = choices_on(windows, {.streaming_stores = rank == 1});
  EXPECT_EQ(forced.at("transport"), "shm");
  EXPECT_EQ(forced.at("pipeline_chunk"), "2048");
  EXPECT_EQ(forced.at("window.streaming_stores"), rank == 1 ? "on" : "off");
}

TEST_F(OnSeveralRanks, DoNotWriteToTheTensorsOfACallThatWasDropped) {
  for (const bool windows : {false, true}) {
    const auto transport = windows ? shared_window_transport(MPI_COMM_WORLD, {}, {.required = true})
                                   : mpi_transport(MPI_COMM_WORLD);
    Values values(20'000, static_cast<float>(rank));
    auto call = std::make_unique<Broadcast>(Executor::host(), transport, Sizes{20'000}, 0);
    AllReduce last(Executor::host(), transport, {1});
    if (rank != 0) {
      call->start({Tensor(values.data(), values.size())});
      call.reset();
    }
    detail::gather(*transport, 0);
    // A receive that was still open would take this message.
    std::array<float, 100> late{};
    const std::vector<Message> message{{1, reinterpret_cast<std::byte*>(late.data()), 400}};
    if (rank == 0) {
      transport->start(Executor::host(), 0, message, {});
      transport->finish(Executor::host(), 0);
    }
    EXPECT_NO_THROW(detail::gather(*transport, 0));
    EXPECT_THAT(values, Each(rank));
    // The transport of a dropped call is never ended, and ending one is collective.
    if (rank == 0) last.start({Tensor(values.data(), 1)});
  }
}

TEST_F(OnSeveralRanks, AllRefuseTransportsThatDiffer) {
  EXPECT_THAT(refusal_of([&] {
                return rank == 1 ? shared_window_transport(MPI_COMM_WORLD)
                                 : mpi_transport(MPI_COMM_WORLD);
              }),
              HasSubstr("rank 1 has shared windows"));
  EXPECT_THAT(refusal_of([&] { return mpi_transport(MPI_COMM_WORLD, {rank == 1 ? 2 : 100}); }),
              HasSubstr("max_message_bytes 2"));
}

// With groups, most ranks wait for one that is itself waiting. A failed transport is never ended,
// and MPI may end its window collectively, so the absent rank's must fail too.
TEST_F(OnSeveralRanks, NameTheRankThatStalls) {
  for (const bool windows : {false, true}) {
    const MpiOptions options{.timeout = 1};
    const auto transport = windows ? shared_window_transport(MPI_COMM_WORLD, options)
                                   : mpi_transport(MPI_COMM_WORLD, options);
    Values values(50'000);
    AllReduce sum(Executor::host(), transport, {50'000},
                  {.bucket_bytes = 8192, .groups = {1, size - 1}});
    const auto run = [&] { sum.run({Tensor(values.data(), values.size())}); };
    if (rank != size - 1) {
      const std::string named =
          "waiting for rank " + std::to_string(size - 1) + ", which did not answer";
      EXPECT_THAT(failure_of(run), HasSubstr(named));
      EXPECT_THAT(failure_of([&] { detail::gather(*transport, 0); }), HasSubstr(named));
    }
    detail::gather(*world(), 0);
    if (rank == size - 1) {
      EXPECT_THAT(failure_of(run), HasSubstr("timed out"));
    }
    detail::gather(*world(), 0);
  }
}

TEST_F(OnSeveralRanks, DoNotCountTheCallersOwnTimeAsWaiting) {
  const auto transport = mpi_transport(MPI_COMM_WORLD, {.timeout = 1});
  Values values(50'000, 1);
  AllReduce sum(Executor::host(), transport, {50'000}, {.bucket_bytes = 8192});
  sum.start({Tensor(values.data(), values.size())});
  std::this_thread::sleep_for(std::chrono::milliseconds(1200));
  EXPECT_NO_THROW(sum.wait());
  EXPECT_THAT(values, Each(size));
}

TEST_F(OnSeveralRanks, RunNothingAfterACallWasDropped) {
  const auto transport = mpi_transport(MPI_COMM_WORLD);
  float value = 1;
  AllReduce later(Executor::host(), transport, {1});
  auto dropped = std::make_unique<AllReduce>(Executor::host(), transport, Sizes{1});
  if (rank != 0) return;
  dropped->start({Tensor(&value, 1)});
  dropped.reset();
  EXPECT_THAT(failure_of([&] { later.run({Tensor(&value, 1)}); }),
              HasSubstr("destroyed before its call had ended"));
}

TEST_F(OnSeveralRanks, FailIfTheyCallDifferentCollectives) {
  const auto transport = mpi_transport(MPI_COMM_WORLD);
  float value = 1;
  AllReduce one(Executor::host(), transport, {1}, {.reduction = Reduction::mean});
  AllReduce other(Executor::host(), transport, {1}, {.reduction = Reduction::mean});
  EXPECT_THAT(failure_of([&] { (rank == 1 ? other : one).run({Tensor(&value, 1)}); }),
              HasSubstr("ranks 0 and 1 are in calls of different collectives"));
}

TEST(Transports, TimeOutByDefault) {
  EXPECT_EQ(MpiOptions().timeout, 600);
  EXPECT_EQ(NcclOptions().timeout, 600);
}

TEST(Networks, AreTcpUnlessOpenMpiMayTakeAnRdmaAdapter) {
  using detail::open_mpi_takes_tcp;
  EXPECT_TRUE(open_mpi_takes_tcp("", "", false));
  EXPECT_TRUE(open_mpi_takes_tcp("ob1", "tcp,self", true));
  EXPECT_TRUE(open_mpi_takes_tcp("^ucx,cm", "^openib,ofi,uct", true));
  EXPECT_FALSE(open_mpi_takes_tcp("", "", true));
  EXPECT_FALSE(open_mpi_takes_tcp("", "tcp,self", true));
  EXPECT_FALSE(open_mpi_takes_tcp("ob1", "openib,tcp,self", true));
  EXPECT_FALSE(open_mpi_takes_tcp("ucx", "", false));
}

TEST(Networks, CutMessagesAlikeAtBothEndsAndOnlyForTcp) {
  const detail::Network tcp{.is_open_mpi_tcp = true};
  const detail::Network rdma;
  const detail::Network gpu{.is_open_mpi_tcp = true, .takes_device_pointers = true};
  EXPECT_TRUE(splits_messages(tcp, tcp) && splits_messages(tcp, rdma) &&
              splits_messages(rdma, tcp));
  EXPECT_FALSE(splits_messages(rdma, rdma) || splits_messages(tcp, gpu) ||
               splits_messages(gpu, tcp));
}

TEST_F(OnSeveralRanks, MoveMoreThan2GiB) {
  if (std::getenv("FUSEDSTEP_LARGE_TESTS") == nullptr || size != 2)
    GTEST_SKIP() << "set FUSEDSTEP_LARGE_TESTS=1, for two ranks of 2.2 GB";
  Values values((std::int64_t{1} << 29) + 5, static_cast<float>(rank + 1));
  const Tensor tensor(values.data(), values.size());
  const std::vector<Message> message{
      {1 - rank, static_cast<std::byte*>(tensor.data()), tensor.bytes()}};
  const std::vector<Message> none;
  float expected = 1;
  for (const Link link : {Link::messages, Link::windows}) {
    values.back() = rank == 0 ? expected : -1;
    world(link)->start(Executor::host(), 0, rank == 0 ? message : none, rank == 0 ? none : message);
    world(link)->finish(Executor::host(), 0);
    AllReduce sum(Executor::host(), world(link), {tensor.size()});
    sum.run({tensor});
    EXPECT_EQ(std::ranges::count(values, expected *= 2), tensor.size());
    EXPECT_LT(sum.buffer_bytes(), 64 << 20);
  }
}

}  // namespace
}  // namespace fusedstep::test
