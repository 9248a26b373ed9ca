#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <fusedstep/comm/distributed_optimizer.hpp>

namespace fusedstep::tune {

/// How the learning rate rises from step to step: by a constant factor, or by a constant amount.
enum class RateMode : std::uint8_t { exponential, linear };

/// The options of `find_rate`. They must be the same on all ranks.
struct RateOptions {
  double min_lr = 1e-8;  ///< The rate of the first step.
  double max_lr = 1;     ///< The rate of the last step.
  std::int64_t steps = 100;
  RateMode mode = RateMode::exponential;
  /// The decay of the loss's moving average, which is corrected for its bias. 0 turns it off.
  double smoothing = 0.98;
  /// The search stops when the smoothed loss exceeds this multiple of its lowest value, if that is
  /// positive. 0 turns this off.
  double stop_factor = 4;
  /// How many trials at the start and at the end are never suggested.
  std::size_t skip_first = 10, skip_last = 1;
};

/// One step of the search: its rate, its loss, and the moving average of the losses so far.
struct RateTrial {
  double lr, loss, smoothed;
};

/// The result of `find_rate`.
struct RateSearch {
  /// Why the search ended: it reached `max_lr`, passed `stop_factor`, or met an infinity or a NaN.
  enum class End : std::uint8_t { last_step, diverged, not_finite };

  std::vector<RateTrial> trials = {};
  End end = End::last_step;
  std::optional<double> lr = {};  ///< The suggested rate.
  std::string reason = {};        ///< Why no rate is suggested, if none is.
};

/// Takes one step of training at a learning rate, and returns its loss.
using RateStep = std::function<double(double lr)>;

/// Checks options as the searches do before their first trial.
/// @param options The options to check.
/// @throws std::invalid_argument If one is out of its range.
void require_valid(const RateOptions& options);

/// Collective. Runs the learning rate range test of Smith, "Cyclical Learning Rates for Training
/// Neural Networks" (2017): one step at each of a rising series of rates. It suggests the rate at
/// which the smoothed loss falls most steeply against log(rate), before that loss reaches its
/// lowest.
/// @param step Trains at a rate. Give it a model that you can spare, or hold a `StateCopy`.
/// @param options By default, 100 rates rise exponentially from 1e-8 to 1.
/// @param transport The ranks whose losses are averaged. By default there is only this process.
/// @return All trials, and the suggested rate.
/// @throws std::invalid_argument If the options are bad or differ between the ranks.
RateSearch find_rate(const RateStep& step, const RateOptions& options = {},
                     const std::shared_ptr<Transport>& transport = single_process_transport());

/// Runs the same search on an optimizer, and then restores its weights, state and rates, even after
/// an exception.
/// @param optimizer Has its rate set before each step.
/// @param step Takes one step with the optimizer, and returns its loss.
/// @param options As above.
RateSearch find_rate(Optimizer& optimizer, const std::function<double()>& step,
                     const RateOptions& options = {});
/// Does the same on all ranks of a distributed optimizer. It is collective.
/// @param optimizer Has its rate set before each step.
/// @param step Takes one step with the optimizer, and returns this rank's loss.
/// @param options As above.
RateSearch find_rate(DistributedOptimizer& optimizer, const std::function<double()>& step,
                     const RateOptions& options = {});

}  // namespace fusedstep::tune
