#include <algorithm>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/optim/step_options.hpp>

namespace fusedstep {
namespace {

// Within these bounds, the factors that a step computes are normal floats.
constexpr double smallest = 1e-30;
constexpr double largest = 1e30;

void require_within(const char* name, double value, double least, double most) {
  const bool in_range = value >= least && value <= most;
  if (!in_range) detail::refuse(name, " is ", value, "; it must be from ", least, " to ", most);
}

}  // namespace

StepOptions resolve_step_options(StepOptions options) {
  options.guard = options.guard || options.clip_norm || options.dynamic_scale;

  if (options.clip_norm) require_within("clip_norm", *options.clip_norm, smallest, largest);

  if (const std::optional<DynamicScale>& scale = options.dynamic_scale) {
    require_within("growth", scale->growth, 1, largest);
    require_within("backoff", scale->backoff, smallest, 1);
    require_within("growth_interval", static_cast<double>(scale->growth_interval), 1, 1e18);
    require_within("the least dynamic scale", scale->least, smallest, largest);
    require_within("the most dynamic scale", scale->most, scale->least, largest);
    options.grad_scale =
        options.grad_scale.value_or(std::clamp(65536.0, scale->least, scale->most));
  }
  options.grad_scale = options.grad_scale.value_or(1);
  require_within("grad_scale", *options.grad_scale, smallest, largest);
  return options;
}

}  // namespace fusedstep
