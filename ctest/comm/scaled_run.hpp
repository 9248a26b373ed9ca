#pragma once

#include <cmath>
#include <vector>

#include <fusedstep/comm/distributed_optimizer.hpp>
#include <fusedstep/ctest/support/arrays.hpp>
#include <fusedstep/kernels/emulator/gpu.hpp>

namespace fusedstep::test {

/// The outcome of a training with a dynamic loss scale, in which the last rank had overflows.
struct ScaledRun {
  Values weights;
  Position position;
  std::uint64_t completed_calls;
  std::int64_t waits;  ///< How often the host waited for the emulated GPU after the second step.
};

/// Trains for twelve steps. Nothing is read until the end, so every decision between the steps is
/// the device's own.
inline ScaledRun run_scaled(const Executor& executor, const std::shared_ptr<Transport>& transport,
                            bool asynchronous) {
  constexpr int steps = 12;
  constexpr std::int64_t size = 3001;
  Arrays arrays(executor);
  const Tensor weights = arrays.add(Random(1).values(size));
  // A step overlaps only if the first parameter is not most of the model.
  const auto in_two = [](const Tensor& all) {
    return std::vector<Tensor>{{all.floats(), 1024}, {all.floats() + 1024, size - 1024}};
  };
  Strategy strategy{.exchange = {.codec = "int8", .encoding = {.rounding = Rounding::stochastic}}};
  strategy.residual_decay = 0.9;
  strategy.asynchronous = asynchronous;
  DistributedOptimizer optimizer(
      Optimizer(executor, in_two(weights), "adamw", {},
                {.clip_norm = 1, .dynamic_scale = DynamicScale{.growth_interval = 2}}),
      transport, strategy);
  Random random(2 + transport->rank());
  std::vector<std::vector<Tensor>> gradients;
  for (int step = 0; step < steps; ++step) {
    Values values = random.values(size);
    if (transport->rank() == transport->size() - 1 && (step == 3 || step == 4 || step == 8))
      values.back() = INFINITY;
    gradients.push_back(in_two(arrays.add(values)));
  }

  std::int64_t waits = 0;
  for (int step = 0; step < steps; ++step) {
    if (step == 2) waits = detail::emulator::wait_count();
    optimizer.inner().set_lr(0.1 / (1 + step));
    const WorkerBatch batch{gradients[step]};
    if (step % 2 == 1) optimizer.begin_step({&batch, 1});
    optimizer.step({&batch, 1});
  }
  optimizer.finish();
  waits = detail::emulator::wait_count() - waits;
  return {arrays.read(weights), optimizer.position(), optimizer.exchange().completed_calls(),
          waits};
}

inline void expect_same_run(const ScaledRun& found, const ScaledRun& expected) {
  EXPECT_TRUE(same_bits(found.weights, expected.weights));
  EXPECT_EQ(found.position, expected.position);
  EXPECT_EQ(found.completed_calls, 9);
}

}  // namespace fusedstep::test
