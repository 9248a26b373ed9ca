#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <fusedstep/reference/comm/exchange.hpp>
#include <fusedstep/reference/core/array.hpp>

namespace fusedstep::reference {

struct StrategyRules {
  ExchangeRules exchange;  ///< Of a mean.
  std::int64_t distribute_after_samples = 0, exact_steps = 0;
  double residual_decay = 1;
  bool asynchronous = false;
  /// The weights' types, and whether the optimizer clips. With them, a guarded exchange through a
  /// lossy codec is taken back if its means would overflow in the optimizer.
  std::vector<DataType> types = {};
  bool clips = false;
};

/// What a distributed optimizer makes of the workers' gradients before the inner one sees them.
class Strategy {
 public:
  /// The means for one update, or none after an overflow.
  struct Delivery {
    std::optional<Gradients> means;
    double scale;
  };

  explicit Strategy(const StrategyRules& rules, std::optional<Excerpt> excerpt = {});

  /// Until then, a step has one worker.
  bool distributed() const { return samples_ >= rules_.distribute_after_samples; }
  /// Takes workers that have some samples, and gives what is due. `scale` is the loss scale now.
  std::optional<Delivery> step(std::vector<Worker> workers, double scale);
  std::optional<Delivery> finish(double scale);

 private:
  /// Whether the optimizer would apply these means, which are at the loss scale `scale`.
  bool can_apply(const Gradients& means, double scale) const;

  StrategyRules rules_;
  Exchange<float> alone_, exact_, coded_;
  std::int64_t samples_ = 0, exchanges_ = 0;
  std::optional<double> scale_;  ///< Of the residuals.
  std::optional<Delivery> waiting_;
  bool waiting_is_coded_ = false;
};

}  // namespace fusedstep::reference
