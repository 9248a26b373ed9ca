#include <utility>

#include <fusedstep/reference/comm/strategy.hpp>
#include <fusedstep/reference/optim/optimizer.hpp>

namespace fusedstep::reference {

Strategy::Strategy(const StrategyRules& rules, std::optional<Excerpt> excerpt)
    : rules_(rules),
      alone_({"exact", true, rules.exchange.guard}, excerpt),
      exact_({"exact", true, rules.exchange.guard, {}, false, rules.exchange.groups}, excerpt),
      coded_(rules.exchange, excerpt) {
  if (!rules.types.empty()) coded_.allow_undo();
}

auto Strategy::step(std::vector<Worker> workers, double scale) -> std::optional<Delivery> {
  const bool was_distributed = distributed();
  for (const Worker& worker : workers) samples_ += worker.samples;
  if (!was_distributed) return Delivery{alone_.all_reduce(std::move(workers)), scale};

  std::optional<Delivery> stale = finish(scale);
  if (scale != scale_.value_or(scale)) coded_.rescale_residuals(scale / *scale_);
  scale_ = scale;
  waiting_is_coded_ = exchanges_++ >= rules_.exact_steps;
  waiting_ = {(waiting_is_coded_ ? coded_ : exact_).all_reduce(std::move(workers)), scale};
  if (rules_.asynchronous) return stale;
  return finish(scale);
}

auto Strategy::finish(double scale) -> std::optional<Delivery> {
  std::optional<Delivery> due = std::exchange(waiting_, std::nullopt);
  if (!due || !due->means) return due;
  const auto factor = static_cast<float>(scale / due->scale);
  for (std::optional<Values>& mean : *due->means) {
    if (!mean || due->scale == scale) continue;
    for (float& x : *mean) x = without_subnormal(x * factor);
  }
  if (!waiting_is_coded_) return Delivery{std::move(due->means), scale};
  if (rules_.exchange.guard && rules_.exchange.codec != "exact" && !can_apply(*due->means, scale)) {
    coded_.undo();
    return Delivery{std::nullopt, due->scale};
  }
  coded_.rescale_residuals(rules_.residual_decay);
  return Delivery{std::move(due->means), scale};
}

bool Strategy::can_apply(const Gradients& means, double scale) const {
  for (std::size_t i = 0; i < rules_.types.size(); ++i) {
    const std::optional<Values>& mean = means[i];
    if (mean && !is_finite_unscaled(array_of(*mean, rules_.types[i]), scale, rules_.clips))
      return false;
  }
  return true;
}

}  // namespace fusedstep::reference
