// Uncompressed tensors that are long enough travel without a copy to the collective's buffer. These
// tests run alone and on several ranks.
#include <gmock/gmock.h>

#include <fusedstep/comm/broadcast.hpp>
#include <fusedstep/comm/distributed_optimizer.hpp>
#include <fusedstep/ctest/comm/checked.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/ctest/support/refusal.hpp>

namespace fusedstep::test {
namespace {

using testing::Each;
using testing::HasSubstr;

const Sizes long_sizes{3, 0, 41'003, 1025, 17, 23'000};

/// Has a transport take one of its paths, and counts the sends that start in some values.
class OnOnePath final : public Transport {
 public:
  OnOnePath(std::shared_ptr<Transport> inner, std::size_t path)
      : inner_(std::move(inner)), path_(path) {}

  int rank() const override { return inner_->rank(); }
  int size() const override { return inner_->size(); }
  std::vector<MessagePath> paths() const override {
    const std::vector<MessagePath> all = inner_->paths();
    return all.empty() ? all : std::vector{all[path_ % all.size()]};
  }
  void start(const Executor& executor, int channel, std::span<const Message> sends,
             std::span<const Message> receives) override {
    inner_->start(executor, channel, sends, receives);
  }
  void start_with(const Executor& executor, int channel, std::span<const Message> sends,
                  std::span<const Message> receives, const Delivery& delivery) override {
    for (const Message& send : sends) {
      const bool is_watched = std::less_equal()(watched.data(), send.data) &&
                              std::less()(send.data, watched.data() + watched.size());
      sends_from_watched += is_watched ? 1 : 0;
    }
    inner_->start_with(executor, channel, sends, receives, delivery);
  }
  bool uses_shared_memory() const override { return inner_->uses_shared_memory(); }
  bool ready(int channel) override { return inner_->ready(channel); }
  void finish(const Executor& executor, int channel) override { inner_->finish(executor, channel); }
  void release(int channel) override { inner_->release(channel); }
  void all_gather(const void* mine, void* all, int bytes) override {
    inner_->all_gather(mine, all, bytes);
  }

  std::span<std::byte> watched;
  int sends_from_watched = 0;

 private:
  std::shared_ptr<Transport> inner_;
  std::size_t path_;
};

/// Returns a random transport, on a random one of its paths.
std::shared_ptr<Transport> on_random_path(Random& random) {
  if (random.below(2) == 0) return std::make_shared<OnOnePath>(random_transport(random), 0);
  return std::make_shared<OnOnePath>(world(Link::windows), random.below(2));
}

/// In the last step one worker lacks a gradient, so its rank alone goes through the buffer.
template <class Real, class Sum>
void check_long_sum(const Executor& executor, int workers, Random& random) {
  SCOPED_TRACE(testing::Message() << workers << " workers");
  const AllReduceOptions options{
      .reduction = random.below(2) == 0 ? Reduction::sum : Reduction::mean,
      .workers = workers,
      .guard = random.below(2) == 0,
      .bucket_bytes = random_bucket_bytes(random),
      .deal = random_deal(workers, random)};
  const std::shared_ptr<Transport> transport = on_random_path(random);
  CheckedSum<Real, Sum> sum(executor, long_sizes, options, transport,
                            random_owners(long_sizes.size(), random));
  for (int step = 0; step < 3; ++step) {
    std::vector<reference::WorkerOf<Real>> all(workers);
    for (auto& worker : all) {
      for (const std::int64_t size : long_sizes)
        worker.gradients.emplace_back(random_reals<Real>(size, random));
    }
    if (step == 2) all.back().gradients[2].reset();
    sum.run(all);
  }
}

class ZeroCopy : public OnEveryBackend {};

TEST_P(ZeroCopy, SumsMatchTheReference) {
  Random random(21);
  for (const int workers : {1, 2, world()->size(), 7}) {
    check_long_sum<float, AllReduce>(executor(), workers, random);
    check_long_sum<float, ReduceScatter>(executor(), workers, random);
  }
  check_long_sum<double, AllReduce>(executor(), world()->size(), random);
  check_long_sum<double, ReduceScatter>(executor(), 3, random);
}

/// Returns whole numbers that differ by position, tensor and rank.
Values numbered(std::int64_t size, std::size_t tensor, int rank) {
  Values values(size);
  for (std::int64_t i = 0; i < size; ++i)
    values[i] = static_cast<float>(
        i + 1000 * (static_cast<std::int64_t>(tensor) + 10 * std::int64_t{rank}));
  return values;
}

TEST_P(ZeroCopy, AllGatherAndBroadcastDeliverTheOwnersValues) {
  Random random(22);
  for (int trial = 0; trial < 8; ++trial) {
    const bool broadcasts = trial % 2 == 0;
    const bool in_place = trial % 4 < 2;
    std::vector<int> owners = random_owners(long_sizes.size(), random);
    if (broadcasts) owners.assign(long_sizes.size(), owners.front());
    Tuning tuning = executor().tuning();
    tuning.streaming_stores = trial < 4;
    const Executor tuned = executor().with_tuning(tuning);
    const std::shared_ptr<Transport> transport = on_random_path(random);
    const CopyOptions options{.bucket_bytes = random_bucket_bytes(random)};

    Arrays arrays(tuned);
    std::vector<Tensor> sources;
    std::vector<Tensor> results;
    for (std::size_t i = 0; i < long_sizes.size(); ++i) {
      const Values own = numbered(long_sizes[i], i, transport->rank());
      sources.push_back(arrays.add_as(DataType::f32, own, 1));
      results.push_back(in_place ? sources[i]
                                 : arrays.add_as(DataType::f32, Values(own.size()), 3));
    }
    if (broadcasts) {
      Broadcast(tuned, transport, long_sizes, owners[0], options).run(sources, results);
    } else {
      AllGather(tuned, transport, long_sizes, owners, options).run(sources, results);
    }
    for (std::size_t i = 0; i < long_sizes.size(); ++i) {
      EXPECT_TRUE(same_array(arrays.stored(results[i]),
                             array_of(numbered(long_sizes[i], i, owners[i]), DataType::f32)));
    }
    EXPECT_TRUE(arrays.guards_intact());
  }
}

INSTANTIATE_TEST_SUITE_P(On, ZeroCopy, every_cpu_backend(), backend_name);

TEST(ZeroCopySum, LeavesFromTheCallersTensorAndMayOverwriteIt) {
  const int ranks = world()->size();
  const auto transport = std::make_shared<OnOnePath>(world(Link::windows), 0);
  Values values = numbered(300'001, 0, transport->rank());
  transport->watched = std::as_writable_bytes(std::span(values));
  AllReduce(Executor::host(), transport, {300'001}).run({Tensor(values.data(), values.size())});
  Values expected = numbered(300'001, 0, 0);
  for (float& value : expected)
    value = static_cast<float>(ranks) * (value + 5000.F * static_cast<float>(ranks - 1));
  EXPECT_EQ(values, expected);
  EXPECT_EQ(transport->sends_from_watched > 0, ranks > 1);
}

TEST(ZeroCopySum, GivesMpiNoTensorOfACallThatMayBeDropped) {
  const auto transport = std::make_shared<OnOnePath>(world(Link::messages), 0);
  Values values(100'000, 1);
  transport->watched = std::as_writable_bytes(std::span(values));
  AllReduce sum(Executor::host(), transport, {100'000});
  sum.start({Tensor(values.data(), values.size())});
  sum.wait();
  EXPECT_EQ(transport->sends_from_watched, 0);
  sum.run({Tensor(values.data(), values.size())});
  EXPECT_EQ(transport->sends_from_watched > 0, transport->size() > 1);
  EXPECT_THAT(values, Each(transport->size() * transport->size()));
}

TEST(ZeroCopySum, WritesNothingIfTheRanksLeaveOutDifferentTensors) {
  if (world()->size() == 1) GTEST_SKIP() << "this needs several ranks";
  Values first(60'000, 1);
  Values second(60'000, 2);
  const Tensor one(first.data(), first.size());
  const Tensor two(second.data(), second.size());
  AllReduce sum(Executor::host(), world(Link::windows), {60'000, 60'000}, {.bucket_bytes = 32'768});
  EXPECT_THAT(refusal_of([&] { sum.run({one, world()->rank() == 1 ? Tensor() : two}); }),
              HasSubstr("leave out different tensors"));
  EXPECT_THAT(first, Each(1));
  sum.run({one, two});
  EXPECT_THAT(second, Each(2 * world()->size()));
}

TEST(ZeroCopySum, OfAGuardedStepSeesAnOverflowOnOneRank) {
  Values weights(50'000, 1);
  Values gradient(50'000, 1);
  DistributedOptimizer optimizer(
      Optimizer(Executor::host(), {Tensor(weights.data(), weights.size())}, "sgd", {},
                {.guard = true}),
      world(Link::windows));
  if (world()->rank() == world()->size() - 1) gradient[49'999] = 0x1p101F;
  optimizer.step(std::vector{Tensor(gradient.data(), gradient.size())});
  EXPECT_TRUE(optimizer.last().overflowed);
  EXPECT_THAT(weights, Each(1));
}

}  // namespace
}  // namespace fusedstep::test
