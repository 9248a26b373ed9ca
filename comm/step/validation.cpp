#include <algorithm>
#include <iomanip>

#include <fusedstep/comm/plan/spec.hpp>
#include <fusedstep/comm/step/validation.hpp>
#include <fusedstep/kernels/core/checksum.hpp>
#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep::detail {
namespace {

std::string describe(const std::optional<DynamicScale>& scale) {
  if (!scale) return "none";
  return concat(std::setprecision(17), "growth ", scale->growth, ", backoff ", scale->backoff,
                ", growth_interval ", scale->growth_interval, ", least ", scale->least,
                " and most ", scale->most);
}

/// Compares each tensor's group, and the types of its weights and state.
void require_same_storage(const Optimizer& inner, Transport& transport) {
  std::vector<std::string> texts;
  texts.reserve(inner.params().size());
  for (std::size_t i = 0; i < inner.params().size(); ++i)
    texts.push_back(concat(to_string(inner.params()[i].type()), " in group ", inner.group_of(i)));
  for (const StateArray& array : inner.list_state())
    texts[array.tensor] += concat(", ", array.name, " in ", to_string(array.values.type()));
  std::vector<std::int64_t> sums;
  for (const std::string& text : texts) {
    Checksum sum;
    sum.add(std::as_bytes(std::span(text)));
    sums.push_back(static_cast<std::int64_t>(sum.value()));
  }
  if (const std::size_t at = first_difference(transport, "the parameters", sums); at < sums.size())
    require_same_text(transport, concat("the storage of parameter ", at), texts[at]);
}

}  // namespace

void require_valid_strategy(const Strategy& strategy) {
  if (strategy.distribute_after_samples < 0)
    refuse("distribute_after_samples is ", strategy.distribute_after_samples, ", below 0");
  if (strategy.exact_steps < 0) refuse("exact_steps is ", strategy.exact_steps, ", below 0");
  const bool decays = strategy.residual_decay >= 0.01 && strategy.residual_decay <= 1;
  if (!decays) refuse("residual_decay is ", strategy.residual_decay, "; it must be from 0.01 to 1");
}

Strategy validated(Strategy strategy, const Optimizer& inner, Transport* transport) {
  if (transport == nullptr) refuse("the transport is null");
  const auto require_same = [&](const char* name, const auto& value) {
    require_same_text(*transport, name, concat(std::setprecision(17), std::boolalpha, value));
  };
  require_same("distribute_after_samples", strategy.distribute_after_samples);
  require_same("exact_steps", strategy.exact_steps);
  require_same("residual_decay", strategy.residual_decay);
  require_same("asynchronous", strategy.asynchronous);
  require_same("the optimizer", inner.rule().name);
  require_same("the number of parameter groups", inner.group_count());
  const StepOptions& step = inner.step_options();
  require_same("the optimizer's guard", step.guard);
  require_same("clip_norm", step.clip_norm.value_or(0));
  require_same("the optimizer's seed", step.seed);
  require_same("the dynamic scale", describe(step.dynamic_scale));
  require_same_storage(inner, *transport);
  require_valid_strategy(strategy);

  const std::vector<Tensor>& weights = inner.params();
  const bool wide = std::ranges::all_of(weights, [](const Tensor& tensor) {
    return tensor.type() == DataType::f64 || tensor.absent();
  });
  AllReduceOptions& options = strategy.exchange;
  options.type = strategy.exchange_type.value_or(wide ? DataType::f64 : DataType::f32);
  require_same("exchange_type", to_string(options.type));
  if (options.type != DataType::f32 && (options.type != DataType::f64 || !wide))
    refuse("exchange_type is ", to_string(options.type),
           "; it must be f32, or f64 if all weights are");
  // Naming the default type makes no difference, so checkpoints must not record it.
  if (!wide || options.type == DataType::f64) strategy.exchange_type.reset();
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
