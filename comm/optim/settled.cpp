#include <algorithm>
#include <iomanip>

#include <fusedstep/comm/optim/settled.hpp>
#include <fusedstep/comm/plan/spec.hpp>
#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep::detail {

void require_valid_strategy(const Strategy& strategy) {
  if (strategy.distribute_after_samples < 0)
    refuse("distribute_after_samples is ", strategy.distribute_after_samples, ", below 0");
  if (strategy.exact_steps < 0) refuse("exact_steps is ", strategy.exact_steps, ", below 0");
  const bool decays = strategy.residual_decay >= 0.01 && strategy.residual_decay <= 1;
  if (!decays) refuse("residual_decay is ", strategy.residual_decay, "; it must be from 0.01 to 1");
}

Strategy settled(Strategy strategy, const Optimizer& inner, Transport* transport) {
  if (transport == nullptr) refuse("the transport is null");
  const auto require_same = [&](const char* name, const auto& value) {
    require_same_text(*transport, name, concat(std::setprecision(17), std::boolalpha, value));
  };
  require_same("distribute_after_samples", strategy.distribute_after_samples);
  require_same("exact_steps", strategy.exact_steps);
  require_same("residual_decay", strategy.residual_decay);
  require_same("asynchronous", strategy.asynchronous);
  require_same("the optimizer", inner.rule().name);
  require_same("grad_scale", inner.grad_scale());
  require_same("clip_norm", inner.step_options().clip_norm.value_or(0));
  require_same("the optimizer's seed", inner.step_options().seed);
  const auto in_each_group = [&](const auto& info) {
    std::string values;
    for (std::size_t group = 0; group < inner.group_count(); ++group)
      values +=
          concat(group > 0 ? ", " : "", std::setprecision(17), inner.settings(group).*info.setting);
    require_same_text(*transport, std::string(info.name), values);
  };
  std::ranges::for_each(setting_table(), in_each_group);
  std::ranges::for_each(switch_table(), in_each_group);
  require_valid_strategy(strategy);

  const std::vector<Tensor>& weights = inner.params();
  const bool wide = std::ranges::all_of(weights, [](const Tensor& tensor) {
    return tensor.type() == DataType::f64 || tensor.absent();
  });
  AllReduceOptions& options = strategy.exchange;
  options.type = wide ? DataType::f64 : DataType::f32;
  options.reduction = Reduction::mean;
  if (options.guard && !inner.step_options().guard &&
      std::ranges::count(weights, DataType::f16, &Tensor::type) > 0)
    refuse(
        "a mean may overflow f16 after the exchange's guard; give the inner optimizer a guard too");
  options.guard = options.guard || inner.step_options().guard;
  options = with_defaults({Operation::all_reduce, {}, options}, transport->size()).options;
  return strategy;
}

void require_valid_batches(std::span<const WorkerBatch> local, WorkerRange workers,
                           const Optimizer& inner, DataType type) {
  if (std::ssize(local) != workers.count)
    refuse("step got ", local.size(), " batches, but this rank hosts ", workers.count, " workers");
  const std::vector<Tensor>& weights = inner.params();
  for (const auto& [gradients, sums] : local) {
    if (sums.samples < 0 || sums.samples > max_samples)
      refuse("a worker has ", sums.samples, " samples; it must have from 0 to 2^40");
    if (sums.samples == 0) continue;
    if (gradients.size() != weights.size())
      refuse("a worker has ", gradients.size(), " gradients for ", weights.size(), " parameters");
    for (std::size_t i = 0; i < weights.size(); ++i) {
      if (gradients[i].absent() || inner.is_frozen(i)) continue;
      require_usable(inner.executor(), gradients[i],
                     {"gradient", i, weights[i].size(), weights[i].order(), false,
                      gradients[i].type() == type ? type : weights[i].type()});
    }
  }
}

void require_valid_position(const Position& position, const Strategy& strategy) {
  if (std::min({position.steps, position.samples, position.exchanges}) < 0)
    refuse("the position has a count below 0");
  resolve_step_options({.grad_scale = position.grad_scale});
  if (position.due != Position::Due::nothing && !strategy.asynchronous)
    refuse("the position has gradients that are due, but the strategy is not asynchronous");
}

}  // namespace fusedstep::detail
