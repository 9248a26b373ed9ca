#include <utility>

#include <fusedstep/reference/comm/strategy.hpp>
#include <fusedstep/reference/optim/optimizer.hpp>

namespace fusedstep::reference {

Strategy::Strategy(const StrategySettings& settings, std::optional<TensorSlice> slice)
    : settings_(settings),
      local_({.codec = "exact", .mean = true, .guard = settings.exchange.guard}, slice),
      exact_({.codec = "exact",
              .mean = true,
              .guard = settings.exchange.guard,
              .residuals = false,
              .groups = settings.exchange.groups},
             slice),
      compressed_(settings.exchange, slice) {
  if (!settings.types.empty()) compressed_.allow_undo();
}

auto Strategy::step(std::vector<Worker> workers, double scale) -> std::optional<MeanGradients> {
  const bool was_distributed = distributed();
  for (const Worker& worker : workers) samples_ += worker.samples;
  if (!was_distributed) return MeanGradients{local_.all_reduce(std::move(workers)), scale};

  std::optional<MeanGradients> stale = finish(scale);
  if (scale != scale_.value_or(scale)) compressed_.rescale_residuals(scale / *scale_);
  scale_ = scale;
  pending_is_compressed_ = exchanges_++ >= settings_.exact_steps;
  pending_ = {(pending_is_compressed_ ? compressed_ : exact_).all_reduce(std::move(workers)),
              scale};
  if (settings_.asynchronous) return stale;
  return finish(scale);
}

auto Strategy::finish(double scale) -> std::optional<MeanGradients> {
  std::optional<MeanGradients> pending = std::exchange(pending_, std::nullopt);
  if (!pending || !pending->means) return pending;
  const auto factor = static_cast<float>(scale / pending->scale);
  for (std::optional<Values>& mean : *pending->means) {
    if (!mean || pending->scale == scale) continue;
    for (float& x : *mean) x = flush_subnormal(x * factor);
  }
  if (!pending_is_compressed_) return MeanGradients{std::move(pending->means), scale};
  if (settings_.exchange.guard && settings_.exchange.codec != "exact" &&
      !can_apply(*pending->means, scale)) {
    compressed_.undo();
    return MeanGradients{std::nullopt, pending->scale};
  }
  compressed_.rescale_residuals(settings_.residual_decay);
  return MeanGradients{std::move(pending->means), scale};
}

bool Strategy::can_apply(const Gradients& means, double scale) const {
  for (std::size_t i = 0; i < settings_.types.size(); ++i) {
    const std::optional<Values>& mean = means[i];
    if (mean && !is_finite_unscaled(array_of(*mean, settings_.types[i]), scale, settings_.clips))
      return false;
  }
  return true;
}

}  // namespace fusedstep::reference
