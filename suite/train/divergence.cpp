#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include <fusedstep/suite/bench/slices.hpp>
#include <fusedstep/suite/train/divergence.hpp>

namespace fusedstep::suite {

void DivergenceCheck::check_step(const StepSummary& summary) {
  if (!std::isfinite(summary.loss))
    fail(fmt::format("the loss of step {} is not finite", trainer_.steps_done()));
  if (!summary.skipped()) {
    if (summary.update) consecutive_skips = 0;
    return;
  }
  const Optimizer& optimizer = trainer_.optimizer().inner();
  const std::optional<DynamicScale>& dynamic = optimizer.step_options().dynamic_scale;
  if (dynamic && optimizer.grad_scale() > dynamic->least) return;
  if (++consecutive_skips >= max_consecutive_skips) fail_for_skips();
}

void DivergenceCheck::check_test(const Score& score) {
  if (!std::isfinite(score.loss))
    fail(fmt::format("the test loss after step {} is not finite", trainer_.steps_done()));
}

void DivergenceCheck::check_weights() {
  const auto count_not_finite = [](const Slice& /*slice*/, const reference::Values& values) {
    const auto count = std::ranges::count_if(values, [](float x) { return !std::isfinite(x); });
    return std::vector{static_cast<double>(count)};
  };
  const std::vector<double> counts = sum_over_slices(job_, trainer_.weights(), 1, count_not_finite);
  const std::int64_t step = trainer_.steps_done();
  if (job_.ranks().max(std::ranges::max(counts)) > 0) {
    fail(fmt::format("a weight after step {} is not finite", step));
  } else if (job_.ranks().max(std::isfinite(trainer_.next_loss()) ? 0 : 1) > 0) {
    fail(fmt::format("the weights after step {} give a loss that is not finite", step));
  }
}

void DivergenceCheck::check_end(const std::vector<double>& losses, const Score& last_test) {
  if (consecutive_skips == trainer_.steps_done()) fail_for_skips();
  if (losses.empty()) return;
  // An explosion can leave dead units, and with them an ordinary loss near the first.
  const double first = losses.front();
  const double peak = std::max(std::ranges::max(losses), last_test.loss);
  if (peak > 1000 * first && last_test.loss > first / 2)
    fail(fmt::format("the loss rose from {:.3g} to {:.3g}, and did not recover", first, peak));
}

void DivergenceCheck::fail(const std::string& cause) {
  if (cause_.empty()) cause_ = cause;
}

void DivergenceCheck::fail_for_skips() {
  fail(fmt::format("the last {} of {} steps were skipped, as their gradients were out of range",
                   consecutive_skips, trainer_.steps_done()));
}

}  // namespace fusedstep::suite
