#include <algorithm>
#include <cmath>
#include <utility>

#include <fusedstep/reference/optim/optimizer.hpp>

namespace fusedstep::reference {
namespace {

template <class Real>
bool is_finite_times(const Array& gradient, double factor) {
  return std::ranges::all_of(values_of<Real>(gradient),
                             [&](Real x) { return std::isfinite(x * static_cast<Real>(factor)); });
}

}  // namespace

bool is_finite_unscaled(const Array& gradient, double scale, bool clipped) {
  const double factor = clipped ? 1 : 1 / scale;
  return gradient.type == DataType::f64 ? is_finite_times<double>(gradient, factor)
                                        : is_finite_times<float>(gradient, factor);
}

Optimizer::Optimizer(std::string rule, const StepOptions& options)
    : rule_(std::move(rule)), options_(options), grad_scale_(options.grad_scale.value_or(1)) {}

bool Optimizer::step(std::vector<Parameter>& parameters,
                     const std::vector<std::optional<Array>>& gradients) {
  const auto is_finite = [&](const std::optional<Array>& gradient) {
    return !gradient || is_finite_unscaled(*gradient, grad_scale_, options_.clip_norm.has_value());
  };
  if (options_.guard && !std::ranges::all_of(gradients, is_finite)) {
    skip_step();
    return false;
  }
  std::vector<double> norms;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    // A tensor without a gradient counts as zeros, whose blocks still take their places in the sum.
    const std::vector<double> blocks = block_norms(
        gradients[i].value_or(array_of(std::vector<float>(parameters[i].weights.size))));
    norms.insert(norms.end(), blocks.begin(), blocks.end());
  }
  const double factor = begin_step(joint_norm(norms));
  for (std::int64_t i = 0; i < std::ssize(parameters); ++i) {
    if (gradients[i])
      take_step(parameters[i], *gradients[i],
                {.rule = rule_, .gradient_factor = factor, .seed = options_.seed, .tensor = i});
  }
  return true;
}

double Optimizer::begin_step(double scaled_norm) {
  grad_norm_ = scaled_norm / grad_scale_;
  const double clip =
      options_.clip_norm ? std::min(1.0, *options_.clip_norm / (grad_norm_ + 1e-6)) : 1;
  const double factor = clip / grad_scale_;
  if (const auto& dynamic = options_.dynamic_scale;
      dynamic && ++good_steps_ >= dynamic->growth_interval) {
    if (grad_scale_ < dynamic->most)
      grad_scale_ = std::min(grad_scale_ * dynamic->growth, dynamic->most);
    good_steps_ = 0;
  }
  return factor;
}

void Optimizer::skip_step() {
  good_steps_ = 0;
  if (const auto& dynamic = options_.dynamic_scale; dynamic && grad_scale_ > dynamic->least) {
    grad_scale_ = std::max(grad_scale_ * dynamic->backoff, dynamic->least);
  }
}

}  // namespace fusedstep::reference
