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

enum class RateMode : std::uint8_t { exponential, linear };

/// They must be the same on all ranks.
struct RateOptions {
  double min_lr = 1e-8, max_lr = 1;
  std::int64_t steps = 100;
  RateMode mode = RateMode::exponential;
  /// Of the loss's moving average, which is corrected for its bias. 0 is none.
  double smoothing = 0.98;
  /// Stops once the smoothed loss passes so many times a positive best. 0 is never.
  double stop_factor = 4;
  /// The points that the suggestion leaves out.
  std::size_t skip_first = 10, skip_last = 1;
};

struct RateTrial {
  double lr, loss, smoothed;
};

struct RateSearch {
  enum class End : std::uint8_t { last_step, diverged, not_finite };

  std::vector<RateTrial> trials = {};
  End end = End::last_step;
  std::optional<double> lr = {};
  std::string reason = {};  ///< Why there is no `lr`, if so.
};

/// Takes one step of training at a rate, and returns its loss.
using RateStep = std::function<double(double lr)>;

/// Throws `std::invalid_argument`, as the searches do before their first trial.
void require_valid(const RateOptions& options);

/// Collective. Takes a step at each of a rising run of rates, and suggests the one at which the
/// smoothed loss falls most steeply against the rate's logarithm, on the way to its lowest. The
/// loss is the ranks' mean.
/// Give `step` a state that you can spare, or hold a `StateCopy`.
RateSearch find_rate(const RateStep& step, const RateOptions& options = {},
                     const std::shared_ptr<Transport>& transport = single_process_transport());

/// These set the optimizer's rate before each `step`, and in the end put back its weights, state
/// and rates, even after an exception.
RateSearch find_rate(Optimizer& optimizer, const std::function<double()>& step,
                     const RateOptions& options = {});
RateSearch find_rate(DistributedOptimizer& optimizer, const std::function<double()>& step,
                     const RateOptions& options = {});

}  // namespace fusedstep::tune
