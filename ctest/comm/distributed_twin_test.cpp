// Compares the distributed optimizer with the reference, under random strategies.
#include <numeric>
#include <sstream>

#include <gmock/gmock.h>

#include <fusedstep/comm/distributed_optimizer.hpp>
#include <fusedstep/ctest/comm/checked.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/reference/comm/strategy.hpp>
#include <fusedstep/reference/optim/optimizer.hpp>

namespace fusedstep::test {
namespace {

class Distributed : public OnEveryBackend {};

const Sizes trained_sizes{7, 1, 2500, 0, 130};

struct Trial {
  Strategy strategy;
  StepOptions step;
  std::vector<Array> weights;
};

Trial random_trial(Random& random) {
  const CodecInfo& codec = codec_table()[random.below(std::ssize(codec_table()))];
  Trial trial{};
  Strategy& strategy = trial.strategy;
  strategy.exchange.codec = codec.name;
  strategy.exchange.workers = static_cast<int>(1 + random.below(6));
  strategy.exchange.encoding = random_encoding(codec, random);
  strategy.exchange.groups = random_groups(strategy.exchange.workers, random);
  strategy.distribute_after_samples = random.below(2) * random.below(8);
  strategy.exact_steps = random.below(3);
  strategy.residual_decay = random.below(2) == 0 ? 1 : 0.9;
  strategy.asynchronous = random.below(2) == 0;
  trial.step.guard = true;
  if (random.below(2) == 0) trial.step.clip_norm = 1;
  if (random.below(2) == 0) trial.step.dynamic_scale = DynamicScale{.growth_interval = 2};
  for (const std::int64_t size : trained_sizes) {
    constexpr DataType types[] = {DataType::f32, DataType::bf16, DataType::f16};
    trial.weights.push_back(array_of(random.values(size), types[random.below(3)]));
  }
  return trial;
}

/// Runs a trial through `DistributedOptimizer`, with a random transport and placement of workers.
struct RealRun {
  RealRun(const Executor& executor, Trial trial, Random& random) : arrays(executor) {
    const std::shared_ptr<Transport> transport = random_transport(random);
    trial.strategy.exchange.deal = random_deal(trial.strategy.exchange.workers, random);
    trial.strategy.exchange.bucket_bytes = random_bucket_bytes(random);
    for (const Array& array : trial.weights) {
      weights.push_back(transport->rank() == 0 ? arrays.add_array(array)
                                               : arrays.add_as(array.type, Values(array.size, 5)));
    }
    optimizer.emplace(Optimizer(executor, weights, "adamw", {.lr = 0.1}, trial.step), transport,
                      trial.strategy);
  }

  /// If `overlaps` is set, the gradients are written and handed over one by one, in an order that
  /// differs from rank to rank.
  bool step(const std::vector<reference::Worker>& workers, bool overlaps) {
    const WorkerRange local = optimizer->local_workers();
    std::vector<std::vector<Tensor>> gradients(local.count);
    std::vector<WorkerBatch> batches;
    for (int i = 0; i < local.count; ++i) {
      const reference::Worker& worker = workers[local.first + i];
      for (const auto& values : worker.gradients)
        gradients[i].push_back(values ? arrays.add(Values(values->size(), NAN)) : Tensor());
      batches.push_back({gradients[i], {worker.samples}});
    }
    if (overlaps) optimizer->begin_step(batches);
    for (const std::size_t place : mostly_backwards(local.count * weights.size())) {
      const int i = static_cast<int>(place % local.count);
      const std::size_t parameter = place / local.count;
      if (const auto& values = workers[local.first + i].gradients[parameter])
        arrays.write(gradients[i][parameter], *values);
      if (overlaps && own_random.below(8) > 0) optimizer->gradients_ready(i, {parameter});
    }
    const bool had_samples = optimizer->step(batches);
    for (const std::vector<Tensor>& list : gradients) {
      for (const Tensor& used : list) arrays.write(used, Values(used.size(), NAN));
    }
    return had_samples;
  }

  std::vector<std::size_t> mostly_backwards(std::size_t count) {
    std::vector<std::size_t> order(count);
    std::iota(order.rbegin(), order.rend(), 0);
    const auto any = [&] { return own_random.below(std::ssize(order)); };
    if (count > 0) std::swap(order[any()], order[any()]);
    return order;
  }

  /// Takes a step that is then undone through the list of state alone.
  void step_and_go_back(const std::vector<reference::Worker>& workers) {
    const Executor& executor = optimizer->inner().executor();
    std::vector<std::pair<std::vector<std::byte>, bool>> saved;
    for (const StateEntry& entry : optimizer->state().entries) {
      auto& bytes = saved.emplace_back(entry.bytes, entry.is_present).first;
      (entry.on_host ? Executor::host() : executor)
          .download(bytes.data(), entry.data, bytes.size());
    }
    step(workers, false);
    StateDict state = optimizer->state();
    ASSERT_EQ(state.entries.size(), saved.size());
    for (std::size_t i = 0; i < saved.size(); ++i) {
      StateEntry& entry = state.entries[i];
      const auto& [bytes, is_present] = saved[i];
      (entry.on_host ? Executor::host() : executor).upload(entry.data, bytes.data(), bytes.size());
      entry.is_present = is_present;
    }
    state.commit();
  }

  /// Carries the state over by hand, as the manual describes.
  void take_over(RealRun& earlier) {
    const Position position = earlier.optimizer->position();
    for (std::size_t i = 0; i < weights.size(); ++i) {
      const Array values = earlier.arrays.stored(earlier.weights[i]);
      optimizer->inner().executor().upload(weights[i].data(), values.bytes.data(),
                                           values.bytes.size());
    }
    for (std::size_t i = 0; i < optimizer->due_mean().size(); ++i)
      arrays.write(optimizer->due_mean()[i], arrays.read(earlier.optimizer->due_mean()[i]));
    optimizer->inner().load(earlier.optimizer->inner().save());
    std::ostringstream mine;
    write_residuals(mine, earlier.optimizer->exchange().save_residuals());
    std::vector<Residuals> all;
    for (const std::string& theirs : detail::gather_text(*world(), mine.str())) {
      std::istringstream stream(theirs);
      all.push_back(read_residuals(stream));
    }
    optimizer->exchange().load_residuals(all);
    optimizer->resume(position);
    EXPECT_EQ(optimizer->position(), position);
  }

  Arrays arrays;
  std::vector<Tensor> weights;
  std::optional<DistributedOptimizer> optimizer;
  Random own_random{static_cast<std::uint64_t>(world()->rank())};
};

struct TwinRun {
  explicit TwinRun(const Trial& trial)
      : strategy(settings_of(trial)), optimizer("adamw", resolve_step_options(trial.step)) {
    for (const Array& array : trial.weights)
      parameters.push_back({array, resolve_settings(find_rule("adamw"), {.lr = 0.1})});
  }

  static reference::StrategySettings settings_of(const Trial& trial) {
    const Strategy& asked = trial.strategy;
    std::vector<DataType> types(trial.weights.size());
    std::ranges::transform(trial.weights, types.begin(), &Array::type);
    const AllReduceOptions& options = asked.exchange;
    return {{options.codec, true, true, options.encoding, true, options.groups},
            asked.distribute_after_samples,
            asked.exact_steps,
            asked.residual_decay,
            asked.asynchronous,
            types,
            trial.step.clip_norm.has_value()};
  }

  /// Returns whether an update was skipped.
  bool apply(const std::optional<reference::Strategy::MeanGradients>& delivered) {
    if (!delivered) return false;
    if (!delivered->means) {
      if (delivered->scale <= optimizer.grad_scale()) optimizer.skip_step();
      return true;
    }
    std::vector<std::optional<Array>> gradients(parameters.size());
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      if (const auto& mean = (*delivered->means)[i])
        gradients[i] = array_of(*mean, parameters[i].weights.type);
    }
    return !optimizer.step(parameters, gradients);
  }

  reference::Strategy strategy;
  reference::Optimizer optimizer;
  std::vector<reference::Parameter> parameters;
};

std::vector<reference::Worker> random_step(int count, Random& random) {
  std::vector<reference::Worker> workers = random_workers<float>(count, trained_sizes, random);
  const bool overflows = random.below(8) == 0;
  const bool nears_f16s_limit = random.below(3) == 0;
  for (reference::Worker& worker : workers) {
    if (nears_f16s_limit)
      worker.gradients[0] = Values(7, static_cast<float>(worker.samples * random.below(130'000)));
    if (overflows) worker.gradients[1] = Values{INFINITY};
    if (worker.samples == 0) std::ranges::fill(worker.gradients, std::nullopt);
  }
  return workers;
}

TEST_P(Distributed, MatchesTheReferenceWithOverlapAndAfterResuming) {
  Random random(11);
  for (int round = 0; round < 20; ++round) {
    SCOPED_TRACE(round);
    const Trial trial = random_trial(random);
    auto real = std::make_unique<RealRun>(executor(), trial, random);
    TwinRun twin(trial);
    const std::int64_t pause = random.below(9);
    for (int step = 0; step < 9; ++step) {
      if (step == pause) {
        real->optimizer->position();
        auto next = std::make_unique<RealRun>(executor(), trial, random);
        next->take_over(*real);
        real = std::move(next);
      }
      ASSERT_EQ(real->optimizer->distributed(), twin.strategy.distributed());
      if (random.below(5) == 0)
        real->step_and_go_back(random_step(real->optimizer->workers(), random));
      const auto workers = random_step(real->optimizer->workers(), random);
      const bool has_samples =
          std::ranges::any_of(workers, [](const auto& worker) { return worker.samples > 0; });
      ASSERT_EQ(real->step(workers, random.below(2) == 0), has_samples);
      if (!has_samples) continue;
      EXPECT_EQ(real->optimizer->last().skipped(),
                twin.apply(twin.strategy.step(workers, twin.optimizer.grad_scale())));
    }
    real->optimizer->finish();
    twin.apply(twin.strategy.finish(twin.optimizer.grad_scale()));
    EXPECT_EQ(real->optimizer->inner().grad_scale(), twin.optimizer.grad_scale());
    for (std::size_t i = 0; i < trained_sizes.size(); ++i)
      EXPECT_TRUE(same_array(real->arrays.stored(real->weights[i]), twin.parameters[i].weights))
          << i;
  }
}

INSTANTIATE_TEST_SUITE_P(On, Distributed, every_backend(), backend_name);

}  // namespace
}  // namespace fusedstep::test
