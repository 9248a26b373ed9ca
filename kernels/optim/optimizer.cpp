#include <algorithm>
#include <utility>

#include <fusedstep/kernels/core/convert.hpp>
#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>
#include <fusedstep/kernels/optim/step_plan.hpp>

namespace fusedstep {
namespace {

using detail::ParameterArrays;
using detail::refuse;

constexpr std::int64_t max_steps = std::int64_t{1} << 62;

void require_valid_counts(std::span<const std::int64_t> counts, std::size_t tensors) {
  if (counts.size() != tensors) {
    refuse("there are ", counts.size(), " step counts for ", tensors, " parameters");
  }
  for (std::size_t i = 0; i < tensors; ++i) {
    if (counts[i] < 0 || counts[i] > max_steps) {
      refuse("the step count of parameter ", i, " is ", counts[i], "; it must be from 0 to 2^62");
    }
  }
}

void require_parameter(std::size_t tensor, std::size_t tensors) {
  if (tensor >= tensors) refuse("there is no parameter ", tensor, "; the optimizer has ", tensors);
}

void require_valid_scale(double scale) { resolve_step_options({.grad_scale = scale}); }

void require_valid_good_steps(std::int64_t steps) {
  if (steps < 0 || steps > max_steps)
    refuse("good_steps is ", steps, "; it must be from 0 to 2^62");
}

}  // namespace

struct Optimizer::Impl {
  Impl(const Executor& on, const std::vector<ParamGroup>& groups, const RuleInfo& rule,
       const RuleOptions& options, const StepOptions& step_options)
      : executor(detail::require_not_capturing(on, "building an optimizer")),
        settings(on, rule, options, groups),
        arrays(on, groups, settings),
        plan(on, arrays, settings, step_options),
        gradients(on, "fusedstep::gradients", std::vector<const void*>(arrays.size())),
        bound(arrays.size()),
        frozen(arrays.size()) {
    for (std::size_t i = 0; i < arrays.size(); ++i) frozen[i] = arrays.traits(i).frozen;
  }

  /// Checks a gradient, unless the last step had the same one, and puts its address in the table.
  void bind(std::size_t tensor, const Tensor& gradient) {
    if (gradient == bound[tensor]) return;
    const Tensor& param = arrays.list(ParameterArrays::weights)[tensor];
    const detail::TensorRequirements required{.name = "gradient",
                                              .index = tensor,
                                              .size = param.size(),
                                              .order = param.order(),
                                              .written = false,
                                              .type = param.type()};
    if (!gradient.absent()) {
      require_usable(executor, gradient, required);
      arrays.require_no_overlap(gradient, tensor);
    }
    gradients.edit(tensor) = gradient.data();
    bound[tensor] = gradient;
  }

  Executor executor;
  detail::GroupSettings settings;
  ParameterArrays arrays;
  detail::StepPlan plan;
  detail::Table<const void*> gradients;
  /// The gradients whose addresses are in the table.
  std::vector<Tensor> bound;
  std::vector<bool> frozen;
  std::int64_t direct_changes = 0;
  double least_scale = 0;
};

Optimizer::Optimizer(const Executor& executor, std::vector<Tensor> params, std::string_view rule,
                     const RuleOptions& options, const StepOptions& step_options)
    : Optimizer(executor, std::vector<ParamGroup>(1, {.params = std::move(params)}), rule, options,
                step_options) {}

Optimizer::Optimizer(const Executor& executor, const std::vector<ParamGroup>& groups,
                     std::string_view rule, const RuleOptions& options,
                     const StepOptions& step_options)
    : impl_(std::make_unique<Impl>(executor, groups, find_rule(rule), options,
                                   resolve_step_options(step_options))) {}

Optimizer::Optimizer(Optimizer&& other) noexcept = default;
Optimizer& Optimizer::operator=(Optimizer&& other) noexcept = default;
Optimizer::~Optimizer() = default;

StepResult Optimizer::step(std::span<const Tensor> gradients) {
  ++impl_->direct_changes;
  return step_unless({}, gradients);
}

StepResult Optimizer::step_unless(const detail::SkipCondition& skip_condition,
                                  std::span<const Tensor> gradients) {
  check_gradients(gradients);
  return impl_->plan.run(impl_->gradients.resident(), impl_->settings.resident(), skip_condition);
}

void Optimizer::check_gradients(std::span<const Tensor> gradients) {
  Impl& impl = *impl_;
  if (gradients.size() != impl.arrays.size()) {
    refuse("step got ", gradients.size(), " gradients for ", impl.arrays.size(), " parameters");
  }
  for (std::size_t i = 0; i < gradients.size(); ++i)
    impl.bind(i, impl.frozen[i] ? Tensor() : gradients[i]);
}

const Executor& Optimizer::executor() const { return impl_->executor; }

const RuleInfo& Optimizer::rule() const { return impl_->settings.rule(); }

const std::vector<Tensor>& Optimizer::params() const {
  return impl_->arrays.list(ParameterArrays::weights);
}

const std::vector<Tensor>& Optimizer::copies() const {
  return impl_->arrays.list(ParameterArrays::copy);
}

const std::vector<ParameterInfo>& Optimizer::parameters() const {
  return impl_->arrays.parameters().infos();
}

const StepOptions& Optimizer::step_options() const { return impl_->plan.options(); }

Choices Optimizer::choices() const { return detail::choices_of(impl_->plan.kernels()); }

std::vector<detail::TunedKernel>& Optimizer::tuned_kernels() { return impl_->plan.kernels(); }

std::size_t Optimizer::group_count() const { return impl_->settings.size(); }

std::size_t Optimizer::group_of(std::size_t tensor) const {
  require_parameter(tensor, impl_->arrays.size());
  return impl_->arrays.traits(tensor).group;
}

RuleSettings Optimizer::settings(std::size_t group) const { return impl_->settings.at(group); }

void Optimizer::set_lr(double lr) {
  detail::require_valid_options(impl_->settings.rule(), {.lr = lr});
  for (std::size_t group = 0; group < group_count(); ++group) set_lr(group, lr);
}

void Optimizer::set_options(std::size_t group, const RuleOptions& options) {
  impl_->settings.change(group, options);
}

void Optimizer::set_frozen(std::size_t tensor, bool frozen) {
  const ParameterArrays& arrays = impl_->arrays;
  require_parameter(tensor, arrays.size());
  if (!frozen && arrays.traits(tensor).frozen) {
    refuse("parameter ", tensor, " is in a frozen group, and has no state to go on from");
  }
  impl_->frozen[tensor] = frozen;
}

bool Optimizer::is_frozen(std::size_t tensor) const { return impl_->frozen.at(tensor); }

double Optimizer::grad_scale() const { return impl_->plan.loss_scale().scale; }

void Optimizer::skip_step() {
  ++impl_->direct_changes;
  skip_step_at(nullptr);
}

void Optimizer::skip_step_at(const double* resident_scale) { impl_->plan.skip(resident_scale); }

const double* Optimizer::resident_scale() const { return impl_->plan.resident_scale(); }

double Optimizer::assigned_scale() const { return impl_->plan.assigned_scale(); }

std::int64_t Optimizer::direct_changes() const { return impl_->direct_changes; }

void Optimizer::set_grad_scale(double scale) {
  require_valid_scale(scale);
  if (scale < impl_->least_scale) {
    refuse("grad_scale is ", scale, ", but a step in a CUDA graph guards only scales from ",
           impl_->least_scale, " up; set so small a scale before the first capture");
  }
  impl_->plan.set_loss_scale({.scale = scale, .good_steps = 0});
  if (step_options().dynamic_scale) ++impl_->direct_changes;
}

void Optimizer::forbid_scales_below(double least) { impl_->least_scale = least; }

std::int64_t Optimizer::good_steps() const { return impl_->plan.loss_scale().good_steps; }

void Optimizer::set_good_steps(std::int64_t steps) {
  require_valid_good_steps(steps);
  impl_->plan.set_loss_scale({.scale = grad_scale(), .good_steps = steps});
  ++impl_->direct_changes;
}

const std::vector<Tensor>& Optimizer::masters() const {
  return impl_->arrays.list(ParameterArrays::master);
}

// NOLINTNEXTLINE(readability-make-member-function-const): it writes the optimizer's arrays
void Optimizer::refresh_masters() { convert(executor(), params(), masters()); }

const std::vector<Tensor>& Optimizer::state(std::size_t array) const {
  int states = impl_->settings.rule().states;
  for (std::size_t group = 0; group < group_count(); ++group)
    states = std::max(states, impl_->settings.variant(group).states.count);
  if (std::cmp_greater_equal(array, states))
    refuse("there is no state ", array, "; the rule keeps ", states);
  return impl_->arrays.list(ParameterArrays::first_state + array);
}

std::vector<StateArray> Optimizer::list_state() const {
  const ParameterArrays& arrays = impl_->arrays;
  std::vector<StateArray> listed;
  for (std::size_t tensor = 0; tensor < arrays.size(); ++tensor) {
    const auto add = [&](std::string_view name, std::size_t list) {
      const Tensor& values = arrays.list(list)[tensor];
      if (values.size() > 0) listed.push_back({tensor, name, values});
    };
    add("master", ParameterArrays::master);
    const detail::StateList& states = impl_->settings.variant(arrays.traits(tensor).group).states;
    for (int s = 0; s < states.count; ++s)
      add(states.state[s].name, ParameterArrays::first_state + s);
  }
  return listed;
}

std::vector<std::int64_t> Optimizer::step_counts() const { return impl_->plan.step_counts(); }

void Optimizer::set_step_counts(const std::vector<std::int64_t>& counts) {
  require_valid_counts(counts, impl_->arrays.size());
  impl_->plan.set_step_counts(counts);
  ++impl_->direct_changes;
}

}  // namespace fusedstep
