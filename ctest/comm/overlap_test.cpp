// Steps whose gradients are handed over while they are computed. That such steps have the bits of
// the reference under any strategy is tested in distributed_twin_test.cpp.
#include <gmock/gmock.h>

#include <fusedstep/comm/distributed_optimizer.hpp>
#include <fusedstep/ctest/comm/checked.hpp>
#include <fusedstep/ctest/support/refusal.hpp>

namespace fusedstep::test {
namespace {

using testing::Each;
using testing::HasSubstr;

/// Passes everything on to the test's ranks, counts the messages that it sends, and keeps a copy of
/// those for the next rank.
class RecordingTransport final : public Transport {
 public:
  int rank() const override { return ranks_->rank(); }
  int size() const override { return ranks_->size(); }
  void start(const Executor& executor, int channel, std::span<const Message> sends,
             std::span<const Message> receives) override {
    for (const Message& message : sends) {
      if (message.peer == (rank() + 1) % size())
        sent.append(reinterpret_cast<const char*>(message.data), message.bytes);
    }
    messages += std::ssize(sends);
    ranks_->start(executor, channel, sends, receives);
  }
  bool ready(int channel) override { return ranks_->ready(channel); }
  void finish(const Executor& executor, int channel) override { ranks_->finish(executor, channel); }
  void all_gather(const void* mine, void* all, int bytes) override {
    ranks_->all_gather(mine, all, bytes);
  }

  /// Returns how often a number has been sent to the next rank.
  template <class Number>
  int count(Number number) const {
    const std::string_view bytes(reinterpret_cast<const char*>(&number), sizeof(number));
    int found = 0;
    for (auto at = sent.find(bytes); at != std::string::npos; at = sent.find(bytes, at + 1))
      ++found;
    return found;
  }

  std::string sent;
  std::int64_t messages = 0;

 private:
  std::shared_ptr<Transport> ranks_ = world();
};

/// Plain SGD with a rate of 1 on four tensors, each of several buckets, with a worker on each rank.
class Overlap : public testing::Test {
 protected:
  static constexpr std::size_t parameters = 4;
  static constexpr std::int64_t length = 8192;

  DistributedOptimizer build(Strategy strategy = {}) {
    strategy.exchange.bucket_bytes = length;
    return {Optimizer(Executor::host(), tensors_in(weights), "sgd", {.lr = 1}), transport,
            strategy};
  }

  static std::vector<Tensor> tensors_in(Values& values) {
    std::vector<Tensor> tensors(parameters);
    for (std::size_t i = 0; i < parameters; ++i) tensors[i] = {&values[i * length], length};
    return tensors;
  }

  std::shared_ptr<RecordingTransport> transport = std::make_shared<RecordingTransport>();
  Values weights = Values(parameters * length);
  Values gradient_values = Values(parameters * length, 1);
  std::vector<Tensor> gradients = tensors_in(gradient_values);
  std::vector<WorkerBatch> batches{{gradients}};
};

class OverlapAmongRanks : public Overlap {
 protected:
  void SetUp() override {
    if (world()->size() == 1) GTEST_SKIP() << "this needs several ranks";
  }
};

TEST_F(OverlapAmongRanks, SendsGradientsFromTheLastAndOnlyOnceTheyAreReady) {
  for (const bool guard : {false, true}) {
    DistributedOptimizer optimizer = build({.exchange = {.guard = guard}});
    optimizer.begin_step(batches);
    transport->messages = 0;
    optimizer.gradients_ready({.first = 0, .count = 2});
    optimizer.progress();
    EXPECT_EQ(transport->messages, 0);
    optimizer.gradients_ready({.first = 3});
    EXPECT_GT(transport->messages, 0);
    EXPECT_TRUE(optimizer.step(batches));
  }
  EXPECT_THAT(weights, Each(-2));
}

TEST_F(OverlapAmongRanks, CopiesResidualsOnlyIfMostValuesCanLeaveEarly) {
  for (const std::int64_t first : {2 * length, 3 * length}) {
    const auto in_two = [&](Values& values) {
      return std::vector<Tensor>{{values.data(), first}, {&values[first], 4 * length - first}};
    };
    DistributedOptimizer optimizer(
        Optimizer(Executor::host(), in_two(weights), "sgd"), transport,
        {.exchange = {.codec = "int8", .guard = true, .bucket_bytes = length}});
    gradients = in_two(gradient_values);
    batches = {{gradients}};
    optimizer.begin_step(batches);
    transport->messages = 0;
    optimizer.gradients_ready({1});
    EXPECT_EQ(transport->messages == 0, first == 3 * length);
    optimizer.step(batches);
  }
}

TEST_F(OverlapAmongRanks, SendsAnExactWarmUpEarlyEvenIfTheCodecWouldWait) {
  const auto in_two = [&](Values& values) {
    return std::vector<Tensor>{{values.data(), 3 * length}, {&values[3 * length], length}};
  };
  DistributedOptimizer optimizer(
      Optimizer(Executor::host(), in_two(weights), "sgd"), transport,
      {.exchange = {.codec = "int8", .guard = true, .bucket_bytes = length}, .exact_steps = 1});
  gradients = in_two(gradient_values);
  batches = {{gradients}};
  for (const bool warms_up : {true, false}) {
    optimizer.begin_step(batches);
    transport->messages = 0;
    optimizer.gradients_ready({1});
    EXPECT_EQ(transport->messages > 0, warms_up);
    optimizer.step(batches);
  }
}

TEST_F(OverlapAmongRanks, ReportsTheShareThatTravelledDuringCompute) {
  DistributedOptimizer optimizer = build();
  optimizer.step(batches);
  EXPECT_EQ(optimizer.overlap_share(), 0);

  optimizer.begin_step(batches);
  optimizer.gradients_ready({.first = 1, .count = 3});
  // A collective of the transport itself keeps the ranks together while their messages arrive.
  for (int round = 0; round < 200; ++round) {
    optimizer.progress();
    detail::gather(*transport, round);
  }
  optimizer.step(batches);
  // Nothing of the first step was hidden, nor of the second step's first tensor.
  EXPECT_GT(optimizer.overlap_share(), 0);
  EXPECT_LE(optimizer.overlap_share(), 3.0 / 8);
}

TEST_F(OverlapAmongRanks, SendsEachSampleCountOnce) {
  constexpr std::int64_t samples = 0x1234'5679;
  batches[0].sums.samples = samples;
  for (const bool guard : {false, true}) {
    for (const bool announced : {false, true}) {
      DistributedOptimizer optimizer = build({.exchange = {.guard = guard}});
      transport->sent.clear();
      if (announced) optimizer.begin_step(batches);
      optimizer.step(batches);
      EXPECT_EQ(transport->count(samples) + transport->count(double{samples}), 1);
      EXPECT_EQ(optimizer.last().samples, samples * world()->size());
    }
  }
}

TEST_F(OverlapAmongRanks, RefusesRanksThatDifferAndGoesOn) {
  const bool is_odd = world()->rank() == 1;
  DistributedOptimizer optimizer = build();
  EXPECT_THAT(refusal_of([&] {
                if (is_odd) optimizer.begin_step(batches);
                optimizer.step(batches);
              }),
              HasSubstr("disagree on the call"));

  optimizer.begin_step(batches);
  optimizer.inner().set_lr(is_odd ? 3 : 2);
  EXPECT_THAT(refusal_of([&] { optimizer.step(batches); }), HasSubstr("disagree on lr"));
  EXPECT_THAT(weights, Each(0));
  optimizer.inner().set_lr(2);
  optimizer.step(batches);
  EXPECT_THAT(weights, Each(-2));
}

TEST_F(OverlapAmongRanks, RefusesACollectiveThatWouldWaitForEver) {
  DistributedOptimizer optimizer = build();
  AllReduce other(Executor::host(), transport, {1});
  float value = 1;
  optimizer.begin_step(batches);
  EXPECT_THAT(refusal_of([&] { other.run({Tensor(&value, 1)}); }),
              HasSubstr("still waits for gradients"));
  optimizer.step(batches);
  other.run({Tensor(&value, 1)});
  EXPECT_EQ(value, world()->size());
}

TEST_F(Overlap, TakesTheLossAtTheEndOfTheStep) {
  DistributedOptimizer optimizer = build();
  batches[0].sums = {.samples = 2, .loss = std::nan("")};
  optimizer.begin_step(batches);
  batches[0].sums = {.samples = 2, .loss = 6, .metric = 1};
  optimizer.step(batches);
  EXPECT_EQ(optimizer.last().loss, 3);
  EXPECT_EQ(optimizer.last().metric, 0.5);
  EXPECT_EQ(*optimizer.mean_gradients()[2].floats(), 0.5);
}

TEST_F(Overlap, KeepsTheLossScaleThatWasSetWhenTheStepWasAnnounced) {
  for (const bool asynchronous : {false, true}) {
    DistributedOptimizer optimizer = build({.asynchronous = asynchronous});
    optimizer.inner().set_grad_scale(2);
    optimizer.begin_step(batches);
    optimizer.inner().set_grad_scale(8);
    optimizer.step(batches);
    optimizer.finish();
  }
  EXPECT_THAT(weights, Each(-1));
}

TEST_F(OverlapAmongRanks, ForgetsAFailedStepThatHadSentNothing) {
  DistributedOptimizer optimizer = build({.distribute_after_samples = 8});
  batches[0].sums.samples = 1 + world()->rank();
  optimizer.begin_step(batches);
  EXPECT_THAT(refusal_of([&] { optimizer.step(batches); }), HasSubstr("disagree on the samples"));
  batches[0].sums.samples = 1;
  optimizer.begin_step(batches);
  optimizer.step(batches);
  EXPECT_THAT(weights, Each(-1));
}

TEST_F(Overlap, RefusesCallsOutOfOrder) {
  DistributedOptimizer optimizer = build();
  EXPECT_THAT(refusal_of([&] { optimizer.gradients_ready({}); }), HasSubstr("without begin_step"));
  optimizer.begin_step(batches);
  EXPECT_THAT(refusal_of([&] { optimizer.begin_step(batches); }), HasSubstr("after begin_step"));
  EXPECT_THAT(refusal_of([&] { optimizer.finish(); }), HasSubstr("after begin_step"));
  EXPECT_THAT(refusal_of([&] { optimizer.state(); }), HasSubstr("after begin_step"));
  EXPECT_THAT(refusal_of([&] { optimizer.gradients_ready({3, 2}); }), HasSubstr("no parameter 4"));
  EXPECT_THAT(refusal_of([&] { optimizer.gradients_ready({3, SIZE_MAX}); }),
              HasSubstr("no parameter"));
  EXPECT_THAT(refusal_of([&] { optimizer.gradients_ready(1, {}); }),
              HasSubstr("no local worker 1"));
  EXPECT_THAT(refusal_of([&] { optimizer.step(gradients, {.samples = 5}); }),
              HasSubstr("than begin_step announced"));
  EXPECT_THAT(refusal_of([&] { optimizer.step(tensors_in(weights)); }),
              HasSubstr("than begin_step announced"));
  EXPECT_TRUE(optimizer.step(batches));
  EXPECT_THAT(weights, Each(-1));
}

TEST_F(Overlap, ReadsNarrowGradientsOnlyOnceTheyAreReady) {
  Arrays arrays(Executor::host());
  std::vector<Tensor> narrow_weights(parameters);
  for (std::size_t i = 0; i < parameters; ++i) {
    narrow_weights[i] = arrays.add_as(DataType::bf16, Values(length));
    gradients[i] = arrays.add_as(DataType::bf16, Values(length, NAN));
  }
  DistributedOptimizer optimizer(Optimizer(Executor::host(), narrow_weights, "sgd", {.lr = 1}),
                                 transport, {.exchange = {.bucket_bytes = length}});
  optimizer.begin_step(batches);
  const Array twos = array_of(Values(length, 2), DataType::bf16);
  for (std::size_t i = parameters; i-- > 0;) {
    std::ranges::copy(twos.bytes, static_cast<std::byte*>(gradients[i].data()));
    if (i > 0) optimizer.gradients_ready({i});
  }
  optimizer.step(batches);
  for (const Tensor& tensor : narrow_weights) EXPECT_THAT(arrays.read(tensor), Each(-2));
}

}  // namespace
}  // namespace fusedstep::test
