#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <span>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/suite/tune/rate_search.hpp>
#include <fusedstep/suite/tune/state_copy.hpp>
#include <fusedstep/suite/tune/trial.hpp>

namespace fusedstep::tune {
namespace {

using detail::concat;
using detail::refuse;

constexpr std::int64_t most_rate_steps = 1'000'000;

double exact_rate(const RateOptions& options, std::int64_t step) {
  const double fraction = static_cast<double>(step) / static_cast<double>(options.steps - 1);
  if (options.mode == RateMode::linear)
    return options.min_lr + fraction * (options.max_lr - options.min_lr);
  return std::exp((1 - fraction) * std::log(options.min_lr) + fraction * std::log(options.max_lr));
}

/// Returns a step's rate, rounded to the fewest digits that keep it within a thousandth of the
/// distance to the rate before. A user can then type it, and it does not depend on the last bit of
/// the C library's `exp`.
double rounded_rate(const RateOptions& options, std::int64_t step) {
  if (step == 0) return options.min_lr;
  if (step == options.steps - 1) return options.max_lr;
  const double exact = exact_rate(options, step);
  const double tolerance = 1e-3 * std::min(exact - exact_rate(options, step - 1), exact);
  for (int decimals = 0; decimals < std::numeric_limits<double>::max_digits10; ++decimals) {
    std::array<char, 32> text{};
    const char* const end = std::to_chars(text.data(), text.data() + text.size(), exact,
                                          std::chars_format::scientific, decimals)
                                .ptr;
    double rounded = exact;
    std::from_chars(text.data(), end, rounded);
    // Without the odd factor, a round rate of a linear search could lie exactly at the tolerance,
    // where the last bit would decide.
    if (std::abs(rounded - exact) <= 0.987654321 * tolerance) return rounded;
  }
  return exact;
}

/// Returns the mean in a form that is exact if all values are equal, whatever the number of ranks.
double mean_of(const std::vector<double>& values) {
  double excess = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) return value;
    excess += (value - values[0]) / static_cast<double>(values.size());
  }
  return values[0] + excess;
}

/// Sets `search.lr`, or else `search.reason`. Slopes are central differences, and one-sided ones at
/// the two ends.
void suggest_rate(const RateOptions& options, RateSearch& search) {
  const std::size_t all = search.trials.size();
  const std::size_t first = std::min(options.skip_first, all);
  const std::size_t last = std::min(
      std::max<std::size_t>(options.skip_last, search.end == RateSearch::End::not_finite ? 1 : 0),
      all - first);
  const auto kept = std::span(search.trials).subspan(first, all - first - last);
  if (kept.size() < 2) {
    search.reason = concat("a slope needs 2 points beside the first ", options.skip_first,
                           " and the last ", options.skip_last, ", but there are ", all, " in all");
    if (search.end != RateSearch::End::last_step)
      search.reason += ", as the loss blew up; start from a lower rate";
    return;
  }
  double steepest = 0;
  // Beyond its lowest point, the average falls only as it forgets a spike.
  const std::size_t lowest =
      std::ranges::min_element(kept, {}, &RateTrial::smoothed) - kept.begin();
  for (std::size_t i = 0; i <= lowest; ++i) {
    const RateTrial& before = kept[i == 0 ? 0 : i - 1];
    const RateTrial& after = kept[std::min(i + 1, kept.size() - 1)];
    const double slope = (after.smoothed - before.smoothed) / std::log(after.lr / before.lr);
    if (std::isfinite(slope) && slope < steepest) {
      steepest = slope;
      search.lr = kept[i].lr;
    }
  }
  if (!search.lr) search.reason = "the loss fell at none of the rates";
}

RateSearch find_rate_and_restore(Optimizer& optimizer, const StateCopy& copy,
                                 const std::function<double()>& step, const RateOptions& options,
                                 const std::shared_ptr<Transport>& transport) {
  RateSearch search;
  try {
    const auto at_rate = [&](double lr) {
      optimizer.set_lr(lr);
      return step();
    };
    search = find_rate(at_rate, options, transport);
  } catch (...) {
    copy.restore();
    throw;
  }
  copy.restore();
  return search;
}

}  // namespace

void require_valid(const RateOptions& options) {
  const bool rises =
      options.min_lr > 0 && options.min_lr < options.max_lr && std::isfinite(options.max_lr);
  if (!rises) {
    refuse("min_lr is ", options.min_lr, " and max_lr ", options.max_lr,
           "; the rate must rise from above 0 to a finite number");
  }
  if (options.steps < 2 || options.steps > most_rate_steps)
    refuse("a search for the rate has ", options.steps, " steps; it takes from 2 to ",
           most_rate_steps);
  const bool averages = options.smoothing >= 0 && options.smoothing < 1;
  if (!averages) refuse("smoothing is ", options.smoothing, "; it must be at least 0 and below 1");
  const bool can_stop = options.stop_factor == 0 || options.stop_factor > 1;
  if (!can_stop)
    refuse("stop_factor is ", options.stop_factor, "; it must be above 1, or 0 for never");
}

RateSearch find_rate(const RateStep& step, const RateOptions& options,
                     const std::shared_ptr<Transport>& transport) {
  detail::require_same_text(
      *transport, "the search for the rate",
      concat(options.steps, options.mode == RateMode::linear ? " linear" : "", " steps from ",
             std::hexfloat, options.min_lr, " to ", options.max_lr, ", smoothing ",
             options.smoothing, ", stop_factor ", options.stop_factor, ", skips ",
             options.skip_first, " and ", options.skip_last));
  require_valid(options);

  RateSearch search;
  double smoothed = 0;
  double weight = 0;
  double best = std::numeric_limits<double>::infinity();
  for (std::int64_t i = 0; i < options.steps && search.end == RateSearch::End::last_step; ++i) {
    const double lr = rounded_rate(options, i);
    const double loss = mean_of(run_trial(*transport, [&] { return step(lr); }));
    // This is the bias-corrected moving average, in a form that is exact for a constant loss.
    weight = options.smoothing * weight + 1;
    smoothed = weight == 1 ? loss : smoothed + (loss - smoothed) / weight;
    search.trials.push_back({.lr = lr, .loss = loss, .smoothed = smoothed});
    best = std::min(best, smoothed);
    if (!std::isfinite(smoothed)) {
      search.end = RateSearch::End::not_finite;
    } else if (options.stop_factor > 0 && best > 0 && smoothed > options.stop_factor * best) {
      search.end = RateSearch::End::diverged;
    }
  }
  suggest_rate(options, search);
  return search;
}

RateSearch find_rate(Optimizer& optimizer, const std::function<double()>& step,
                     const RateOptions& options) {
  return find_rate_and_restore(optimizer, StateCopy(optimizer), step, options,
                               single_process_transport());
}

RateSearch find_rate(DistributedOptimizer& optimizer, const std::function<double()>& step,
                     const RateOptions& options) {
  return find_rate_and_restore(optimizer.inner(), StateCopy(optimizer), step, options,
                               optimizer.transport());
}

}  // namespace fusedstep::tune
