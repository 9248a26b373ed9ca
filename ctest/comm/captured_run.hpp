#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include <fusedstep/comm/distributed_optimizer.hpp>
#include <fusedstep/ctest/support/arrays.hpp>
#include <fusedstep/ctest/support/graph.hpp>
#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep::test {

/// A training with a dynamic loss scale and a falling learning rate, whose steps may be replays.
class ScriptedTraining {
 public:
  ScriptedTraining(const Executor& executor, const std::shared_ptr<Transport>& transport,
                   const Strategy& strategy, DataType type)
      : arrays_(executor),
        type_(type),
        random_(2 + transport->rank()),
        optimizer_(
            Optimizer(executor, model(type), "adamw", {},
                      {.grad_scale = 4, .dynamic_scale = DynamicScale{.growth_interval = 2}}),
            transport, strategy) {
    for (std::vector<Tensor>& gradients : gradients_)
      gradients = model(type == DataType::f64 ? type : DataType::f32);
  }

  /// Follows a script, and returns each step's summary and the last state. The steps 'a', 'b' and
  /// 'p' each have gradients and samples of their own, and 'b' is announced. If `captures` is set,
  /// 'a' and 'b' are graphs. 's' saves the state, and 'l' loads it.
  std::vector<std::string> run(std::string_view script, bool captures) {
    std::vector<std::string> lines;
    for (const char action : script) {
      if (action == 's' || action == 'l') {
        save_or_load(action == 's');
        continue;
      }
      const std::size_t kind = std::string_view("abp").find(action);
      const bool replays = captures && action != 'p';
      if (replays && !graphs_[kind]) graphs_[kind].emplace(executor(), [&] { step(kind); });
      write_gradients(kind, lines.size());
      optimizer_.inner().set_lr(0.1 / static_cast<double>(1 + lines.size()));
      replays ? graphs_[kind].value().replay() : step(kind);
      const StepSummary& last = optimizer_.last();
      skipped_ += last.skipped() ? 1 : 0;
      lines.push_back(detail::concat(last.samples, ' ', last.loss, ' ', last.overflowed, ' ',
                                     last.update ? last.update->grad_scale() : 0, ' ',
                                     optimizer_.bytes_sent(), ' ', optimizer_.encoded_bytes()));
    }
    for (const std::string& line : checksums_of(optimizer_.state())) lines.push_back(line);
    return lines;
  }

  int skipped() const { return skipped_; }

 private:
  const Executor& executor() const { return optimizer_.inner().executor(); }

  /// A step overlaps only if the first parameter is not most of the model.
  std::vector<Tensor> model(DataType type) {
    return {arrays_.add_as(type, Values(200, 0.5F)), arrays_.add_as(type, Values(1100, -1))};
  }

  void step(std::size_t kind) {
    const WorkerBatch batch{gradients_[kind],
                            {.samples = 1 + static_cast<std::int64_t>(kind), .loss = 3}};
    if (kind == 1) {
      optimizer_.begin_step({&batch, 1});
      optimizer_.gradients_ready({.first = 1});
    }
    optimizer_.step({&batch, 1});
  }

  /// The last rank overflows in steps 2 and 5. With f16 weights, the mean does in step 8.
  void write_gradients(std::size_t kind, std::size_t step) {
    Values values(1100);
    for (float& value : values) value = static_cast<float>(random_.below(2001) - 1000) / 64;
    const Transport& transport = *optimizer_.transport();
    if ((step == 2 || step == 5) && transport.rank() == transport.size() - 1) values[9] = INFINITY;
    if (step == 8 && type_ == DataType::f16) values[9] = 1e9F;
    const Tensor& gradient = gradients_[kind][1];
    executor().upload(gradient.data(), array_of(values, gradient.type()).bytes.data(),
                      gradient.bytes());
  }

  void save_or_load(bool saves) {
    const StateDict state = optimizer_.state();
    saved_.resize(state.entries.size());
    for (std::size_t i = 0; i < saved_.size(); ++i) {
      saved_[i].resize(state.entries[i].bytes);
      saves ? state.read(state.entries[i], saved_[i]) : state.write(state.entries[i], saved_[i]);
    }
    if (!saves) state.commit();
  }

  Arrays arrays_;
  DataType type_;
  Random random_;
  DistributedOptimizer optimizer_;
  std::array<std::vector<Tensor>, 3> gradients_;
  std::array<std::optional<Graph>, 2> graphs_;
  std::vector<std::vector<std::byte>> saved_;
  int skipped_ = 0;
};

/// Expects a training to be the same with graphs as without, whatever else happens between them.
inline void expect_replays_match(const Executor& gpu, const std::shared_ptr<Transport>& transport,
                                 const Strategy& strategy, DataType type = DataType::f32,
                                 std::string_view script = "aaapbbsapalbpa") {
  const std::vector expected = ScriptedTraining(gpu, transport, strategy, type).run(script, false);
  ScriptedTraining captured(gpu, transport, strategy, type);
  EXPECT_EQ(captured.run(script, true), expected) << strategy.exchange.codec;
  EXPECT_EQ(captured.skipped(), type == DataType::f16 ? 3 : 2) << strategy.exchange.codec;
}

/// Does that uncompressed, and with residuals and stochastic rounding. This is collective.
inline void expect_replays_match(const Executor& gpu, const std::shared_ptr<Transport>& transport) {
  expect_replays_match(gpu, transport, {});
  Strategy lossy{.exchange = {.codec = "int8", .encoding = {.rounding = Rounding::stochastic}}};
  lossy.residual_decay = 0.9;
  expect_replays_match(gpu, transport, lossy, DataType::f16);
}

}  // namespace fusedstep::test
