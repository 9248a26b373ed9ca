#include <utility>

#include <fusedstep/reference/comm/strategy.hpp>

namespace fusedstep::reference {

Strategy::Strategy(const StrategyRules& rules, std::optional<Excerpt> excerpt)
    : rules_(rules),
      alone_({"exact", true, rules.exchange.guard}, excerpt),
      exact_({"exact", true, rules.exchange.guard, {}, false, rules.exchange.groups}, excerpt),
      coded_(rules.exchange, excerpt) {}

auto Strategy::step(std::vector<Worker> workers, double scale) -> std::optional<Delivery> {
  const bool was_distributed = distributed();
  for (const Worker& worker : workers) samples_ += worker.samples;
  if (!was_distributed) return Delivery{alone_.all_reduce(std::move(workers)), scale};

  if (scale != scale_.value_or(scale)) coded_.rescale_residuals(scale / *scale_);
  scale_ = scale;
  const bool is_exact = exchanges_++ < rules_.exact_steps;
  Delivery fresh{(is_exact ? exact_ : coded_).all_reduce(std::move(workers)), scale};
  if (!is_exact && fresh.means) coded_.rescale_residuals(rules_.residual_decay);
  if (!rules_.asynchronous) return fresh;
  std::optional<Delivery> stale = finish(scale);
  waiting_ = std::move(fresh);
  return stale;
}

auto Strategy::finish(double scale) -> std::optional<Delivery> {
  std::optional<Delivery> due = std::exchange(waiting_, std::nullopt);
  if (!due || !due->means || due->scale == scale) return due;
  const auto factor = static_cast<float>(scale / due->scale);
  for (std::optional<Values>& mean : *due->means) {
    if (!mean) continue;
    for (float& x : *mean) x = without_subnormal(x * factor);
  }
  due->scale = scale;
  return due;
}

}  // namespace fusedstep::reference
