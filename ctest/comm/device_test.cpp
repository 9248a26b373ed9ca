// Tests what is special about ranks with a GPU, on the emulated one and on a real one.
#include <gmock/gmock.h>

#include <fusedstep/comm/staging.hpp>
#include <fusedstep/ctest/comm/checked.hpp>
#include <fusedstep/ctest/comm/scaled_run.hpp>
#include <fusedstep/ctest/support/backends.hpp>

namespace fusedstep::test {
namespace {

class GpuRanks : public OnEveryBackend {
 protected:
  /// Returns the GPU on even ranks, and the CPU on odd ones.
  static Executor mixed() { return world()->rank() % 2 == 0 ? executor() : Executor::host(); }
};

TEST_P(GpuRanks, DecideOnTheDeviceAsCpusDoOnTheHost) {
  for (const bool asynchronous : {false, true}) {
    const ScaledRun expected = run_scaled(Executor::host(), world(), asynchronous);
    expect_same_run(run_scaled(executor(), world(), asynchronous), expected);
    expect_same_run(run_scaled(mixed(), world(Link::windows), asynchronous), expected);
  }
}

TEST_P(GpuRanks, MixWithCpuRanks) {
  Random random(11);
  for (const char* codec : {"exact", "sign", "int8"})
    check_random_sum<float, AllReduce>(mixed(), find_codec(codec), 3, random);
}

Message message_of(int peer, const Tensor& tensor) {
  return {peer, static_cast<std::byte*>(tensor.data()), tensor.bytes()};
}

Values values_in(const Message& message) {
  const auto* const first = reinterpret_cast<const float*>(message.data);
  const std::size_t count = message.bytes / sizeof(float);
  return {first, first + count};
}

TEST_P(GpuRanks, StageEachPartOnceAndPassDirectOnesOn) {
  Arrays arrays(executor());
  const Tensor shared = arrays.add({1, 2, 3});
  const Tensor other = arrays.add({4});
  const Tensor destination = arrays.add({0, 0});
  const std::vector sends{message_of(0, shared), message_of(1, shared), message_of(2, shared),
                          message_of(1, other)};
  const std::vector receives{message_of(2, other), message_of(1, destination)};

  detail::Staging staging;
  const std::int64_t waits = detail::emulator::wait_count();
  staging.begin(executor(), sends, receives, {false, false, true});
  EXPECT_EQ(values_in(staging.sends()[0]), (Values{1, 2, 3}));
  EXPECT_EQ(staging.sends()[1].data, staging.sends()[0].data);
  EXPECT_EQ(staging.sends()[2].data, shared.data());
  EXPECT_EQ(values_in(staging.sends()[3]), Values{4});
  EXPECT_EQ(staging.receives()[0].data, other.data());
  std::ranges::copy(Values{5, 6}, reinterpret_cast<float*>(staging.receives()[1].data));
  staging.end(executor());
  EXPECT_EQ(detail::emulator::wait_count() - waits, executor().is_emulated() ? 1 : 0);

  // The staging buffer is used again while those values may still be on their way.
  staging.begin(executor(), {}, std::vector{message_of(0, shared), message_of(1, destination)},
                {false, false, false});
  for (const Message& message : staging.receives())
    std::fill_n(message.data, message.bytes, std::byte{0});
  EXPECT_EQ(arrays.read(destination), (Values{5, 6}));
}

INSTANTIATE_TEST_SUITE_P(On, GpuRanks, every_gpu_backend(), backend_name);

TEST(Steps, NeverWaitForTheGpu) {
  for (const bool asynchronous : {false, true})
    EXPECT_EQ(run_scaled(Executor::emulated_gpu(), single_process_transport(), asynchronous).waits,
              0);
}

TEST(Steps, UndoAnOverflowWithoutWaitingForTheGpu) {
  const Executor gpu = Executor::emulated_gpu();
  Arrays arrays(gpu);
  const Tensor weights = arrays.add_as(DataType::f16, {0});
  const std::vector gradients{arrays.add({1}), arrays.add({1e5F}), arrays.add({2})};
  for (const char* codec : {"f16", "int8"}) {
    DistributedOptimizer optimizer(Optimizer(gpu, {weights}, "sgd", {.lr = 1}, {.guard = true}),
                                   single_process_transport(), {.exchange = {.codec = codec}});
    const std::int64_t waits = detail::emulator::wait_count();
    for (const Tensor& gradient : gradients) optimizer.step({gradient});
    EXPECT_EQ(detail::emulator::wait_count(), waits);
    EXPECT_EQ(optimizer.exchange().completed_calls(), 2);
  }
  EXPECT_THAT(arrays.read(weights), testing::ElementsAre(-6));
}

TEST(Steps, WaitForTheGpuOnlyWhenTheirResultIsRead) {
  Arrays arrays(Executor::emulated_gpu());
  const Tensor values = arrays.add({1, NAN});
  AllReduce sum(Executor::emulated_gpu(), single_process_transport(), {2}, {.guard = true});
  const std::int64_t waits = detail::emulator::wait_count();
  const ExchangeResult bad = sum.run({values});
  arrays.write(values, {1, 2});
  const ExchangeResult good = sum.run({values});
  EXPECT_EQ(detail::emulator::wait_count(), waits);
  EXPECT_FALSE(good.skipped());
  EXPECT_TRUE(bad.skipped());
  EXPECT_EQ(detail::emulator::wait_count(), waits + 2);
}

}  // namespace
}  // namespace fusedstep::test
