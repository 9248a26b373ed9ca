#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <fusedstep/reference/comm/exchange.hpp>
#include <fusedstep/reference/core/array.hpp>

namespace fusedstep::reference {

/// The settings of a distributed step, with the meanings of `fusedstep::Strategy`.
struct StrategySettings {
  /// The options of the all-reduce, which must take a mean.
  ExchangeSettings exchange;
  std::int64_t distribute_after_samples = 0, exact_steps = 0;
  double residual_decay = 1;
  bool asynchronous = false;
  /// The types of the weights. If they are given, a guarded exchange through a lossy codec is
  /// undone when its means would overflow in the optimizer.
  std::vector<DataType> types = {};
  /// Whether the optimizer clips, in which case unscaling cannot overflow.
  bool clips = false;
};

/// The reference for a distributed optimizer up to the update: it turns the workers' gradients into
/// the means that the inner optimizer gets.
class Strategy {
 public:
  /// The mean gradients for one update, which are absent after an overflow, and their loss scale.
  struct MeanGradients {
    std::optional<Gradients> means;
    double scale;
  };

  explicit Strategy(const StrategySettings& settings, std::optional<TensorSlice> slice = {});

  /// Returns whether `distribute_after_samples` is reached. Until then, a step has one worker.
  bool distributed() const { return samples_ >= settings_.distribute_after_samples; }
  /// Exchanges the gradients of the workers that have samples, at the present loss `scale`. Returns
  /// the means to apply now, which in an asynchronous run are those of the step before, if any.
  std::optional<MeanGradients> step(std::vector<Worker> workers, double scale);
  /// Returns the means that are still pending, if any, rescaled to the loss `scale`.
  std::optional<MeanGradients> finish(double scale);

 private:
  /// Returns whether the optimizer would apply these means, which are at the loss `scale`.
  bool can_apply(const Gradients& means, double scale) const;

  StrategySettings settings_;
  Exchange<float> local_, exact_, compressed_;
  std::int64_t samples_ = 0, exchanges_ = 0;
  /// The loss scale that the residuals are at.
  std::optional<double> scale_;
  std::optional<MeanGradients> pending_;
  bool pending_is_compressed_ = false;
};

}  // namespace fusedstep::reference
