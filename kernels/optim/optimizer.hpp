#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include <fusedstep/kernels/core/choices.hpp>
#include <fusedstep/kernels/core/executor.hpp>
#include <fusedstep/kernels/core/parameter_info.hpp>
#include <fusedstep/kernels/core/state_dict.hpp>
#include <fusedstep/kernels/core/tensor.hpp>
#include <fusedstep/kernels/core/verdict.hpp>
#include <fusedstep/kernels/optim/saved_state.hpp>
#include <fusedstep/kernels/optim/settings.hpp>
#include <fusedstep/kernels/optim/step_options.hpp>
#include <fusedstep/kernels/optim/step_result.hpp>

namespace fusedstep {
namespace detail {
struct TunedKernel;
}

/// A group of weights with the same settings, as in `torch.optim`. Each optional list is empty, or
/// has an entry for each tensor of `params`.
struct ParamGroup {
  /// The weights, which the optimizer updates in place.
  std::vector<Tensor> params = {};
  /// Settings that override the optimizer's for this group.
  RuleOptions options = {};
  /// The caller's own state, as one list for each of the rule's arrays. The optimizer continues
  /// from its values. By default the optimizer allocates state of zeros.
  std::vector<std::vector<Tensor>> state = {};
  /// For `f32` weights, `bf16` or `f16` tensors that each update also writes. An entry may be
  /// `Tensor()`.
  std::vector<Tensor> copies = {};
  /// For `bf16` or `f16` weights with `f32` state, the caller's own `f32` master weights. By
  /// default, or for an entry that is `Tensor()`, the optimizer makes a master from the weights.
  std::vector<Tensor> masters = {};
  /// Whether the weights are never written. They then have no state, and their gradients are
  /// ignored.
  bool frozen = false;
  /// A descriptor for each tensor, which names it or says which slice of a parameter it is. By
  /// default each is a whole flat parameter, whose index is its position among all groups' tensors.
  std::vector<ParameterInfo> parameters = {};
};

/// Refers to one array that an optimizer keeps for one tensor.
struct StateArray {
  /// The tensor's position in `Optimizer::params()`.
  std::size_t tensor;
  /// The name is "master", or one of `state_names()`.
  std::string_view name;
  /// The live values, in the executor's memory.
  Tensor values;
};

/// Updates all tensors of a model in one fused pass over memory. A step allocates nothing, and the
/// number of its kernel launches does not depend on the number of tensors.
///
/// Tensors are numbered from 0 through the groups in order, and must outlive the optimizer. Every
/// function throws `std::invalid_argument` for a bad argument, before it writes anything.
class Optimizer {
 public:
  /// Builds an optimizer with one group.
  /// @param executor Where the kernels run and the tensors lie. A Kokkos execution space converts
  ///   to one.
  /// @param params The weights.
  /// @param rule A name from `rule_table()`, such as "adamw".
  /// @param options The rule's settings. Those that are not set take the rule's defaults.
  /// @param step_options Clipping, loss scaling and the overflow guard, which are all off by
  ///   default.
  Optimizer(const Executor& executor, std::vector<Tensor> params, std::string_view rule,
            const RuleOptions& options = {}, const StepOptions& step_options = {});
  /// Builds an optimizer with several groups. The other arguments are as above.
  /// @param groups The weights, with each group's own settings, arrays and descriptors.
  Optimizer(const Executor& executor, const std::vector<ParamGroup>& groups, std::string_view rule,
            const RuleOptions& options = {}, const StepOptions& step_options = {});
  /// Builds an optimizer with one group from any container of tensors or Kokkos views. The other
  /// arguments are as above.
  /// @param params The weights.
  template <TensorRange List>
  Optimizer(const Executor& executor, const List& params, std::string_view rule,
            const RuleOptions& options = {}, const StepOptions& step_options = {})
      : Optimizer(executor, tensors_of(params), rule, options, step_options) {}
  /// Builds an optimizer from groups in braces. The other arguments are as above.
  /// @param groups The weights, with each group's own settings, arrays and descriptors.
  Optimizer(const Executor& executor, std::initializer_list<ParamGroup> groups,
            std::string_view rule, const RuleOptions& options = {},
            const StepOptions& step_options = {})
      : Optimizer(executor, std::vector(groups), rule, options, step_options) {}
  /// An optimizer can be moved, but not copied.
  Optimizer(Optimizer&& other) noexcept;
  Optimizer& operator=(Optimizer&& other) noexcept;
  ~Optimizer();

  /// Takes one step. On a GPU it returns without waiting, and can be captured in a CUDA graph (see
  /// docs/cuda-graphs.md).
  /// @param gradients One for each tensor, with its size and type. They are not changed. A tensor
  ///   whose gradient is `Tensor()` is not touched, and does not count the step.
  /// @return Whether the step was skipped, and the gradients' norm.
  StepResult step(std::span<const Tensor> gradients);
  /// Takes one step with gradients in braces.
  /// @param gradients One for each tensor, as above.
  StepResult step(std::initializer_list<Tensor> gradients) {
    return step(std::span(gradients.begin(), gradients.size()));
  }

  /// Takes one step with any container of tensors or Kokkos views.
  /// @param gradients One for each tensor, as above.
  template <TensorRange List>
    requires(!std::convertible_to<const List&, std::span<const Tensor>>)
  StepResult step(const List& gradients) {
    converted_.assign(std::ranges::begin(gradients), std::ranges::end(gradients));
    return step(converted_);
  }

  /// Checks gradients as `step` does, without taking a step.
  /// @param gradients One for each tensor, as for `step`.
  void check_gradients(std::span<const Tensor> gradients);

  /// @return The executor on which the kernels run.
  const Executor& executor() const;
  /// @return The rule's name and defaults.
  const RuleInfo& rule() const;
  /// @return The weights of all groups, in order.
  const std::vector<Tensor>& params() const;
  /// @return The 16-bit copy of each tensor, or `Tensor()` for one that has none.
  const std::vector<Tensor>& copies() const;
  /// @return The descriptor of each tensor of `params()`, with its defaults filled in.
  const std::vector<ParameterInfo>& parameters() const;
  /// @return The step's options, with `guard` and the initial `grad_scale` filled in.
  const StepOptions& step_options() const;
  /// @return The paths that its kernels take on a CPU, such as "update.simd". If tensors differ in
  ///   their rule or types, "update[i]" stands for tensor i and all that are like it.
  Choices choices() const;

  /// @return The number of groups.
  std::size_t group_count() const;
  /// @param tensor A position in `params()`.
  /// @return The number of the tensor's group.
  std::size_t group_of(std::size_t tensor) const;
  /// @param group The number of a group, by default the first.
  /// @return The group's present settings, with all defaults filled in.
  RuleSettings settings(std::size_t group = 0) const;
  /// Sets the learning rate of every group.
  /// @param lr The new rate, which is finite and at least 0.
  void set_lr(double lr);
  /// Sets the learning rate of one group.
  /// @param group The number of the group.
  /// @param lr The new rate, which is finite and at least 0.
  void set_lr(std::size_t group, double lr) { set_options(group, {.lr = lr}); }
  /// Changes a group's settings for the following steps.
  /// @param group The number of the group.
  /// @param options The settings to change. They must not change which state is kept: `state`,
  ///   `amsgrad` and whether `momentum` is 0 are fixed.
  void set_options(std::size_t group, const RuleOptions& options);
  /// Pauses or resumes the updates of one tensor. A paused tensor keeps its state, and its gradient
  /// is ignored.
  /// @param tensor A position in `params()`. A tensor of a frozen group cannot be resumed.
  /// @param frozen True, the default, to pause it.
  void set_frozen(std::size_t tensor, bool frozen = true);
  /// @param tensor A position in `params()`.
  /// @return Whether the tensor is paused or is in a frozen group.
  /// @throws std::out_of_range if there is no such tensor.
  bool is_frozen(std::size_t tensor) const;

  /// @return The loss scale, by which the next loss must be multiplied. This waits for the device.
  double grad_scale() const;
  /// Counts a skipped step, so that a dynamic loss scale backs off. Call it in place of `step` if
  /// an overflow was found elsewhere, such as in an all-reduce.
  void skip_step();
  /// Sets the loss scale. A dynamic one continues from there, with no good steps counted.
  /// @param scale From 1e-30 to 1e30.
  void set_grad_scale(double scale);
  /// @return The number of good steps that a dynamic scale has counted towards its next growth.
  ///   This waits for the device.
  std::int64_t good_steps() const;
  /// Sets the count that `good_steps()` returns, to resume a run.
  /// @param steps From 0 to 2^62.
  void set_good_steps(std::int64_t steps);

  /// @return The `f32` master weights of each tensor, or `Tensor()` for one that has none.
  const std::vector<Tensor>& masters() const;
  /// Copies the weights to their masters. Call it after writing to weights that have one, or the
  /// next step undoes the change.
  void refresh_masters();

  /// @param array A position in `state_names()`. For Adam, 0 is `exp_avg` and 1 is `exp_avg_sq`.
  /// @return That array of state for each tensor, or `Tensor()` for one that does not keep it.
  const std::vector<Tensor>& state(std::size_t array) const;
  /// Lists all that the next step depends on, the weights included. Waits for the device.
  StateDict state();
  /// @return Every master and array of state, tensor by tensor, without a copy.
  std::vector<StateArray> list_state() const;
  /// @return The number of steps that each tensor has taken. This waits for the device.
  std::vector<std::int64_t> step_counts() const;
  /// Sets the step counts, to resume a run.
  /// @param counts One for each tensor, from 0 to 2^62.
  void set_step_counts(const std::vector<std::int64_t>& counts);

  /// @return A copy in host memory of all that steps change, apart from the weights. This waits for
  ///   the device.
  SavedState save() const;
  /// Restores a saved state.
  /// @param saved What an optimizer with the same rule, sizes and types has saved, on any executor.
  void load(const SavedState& saved);

  /// Takes a step, unless an earlier kernel has found an overflow. This function and those below
  /// serve `DistributedOptimizer`, whose decisions stay in the executor's memory.
  /// @param skip_condition The flag of that overflow, and the loss scale of the gradients.
  /// @param gradients One for each tensor, as for `step`.
  StepResult step_unless(const detail::SkipCondition& skip_condition,
                         std::span<const Tensor> gradients);
  /// Counts a skipped step, as `skip_step` does, for gradients that may be stale.
  /// @param resident_scale The loss scale at which they overflowed, in the executor's memory, or
  ///   null for the present one.
  void skip_step_at(const double* resident_scale);
  /// @return The address of the loss scale in the executor's memory.
  const double* resident_scale() const;
  /// @return The loss scale that was set last. A dynamic one may have changed since, but this does
  ///   not wait for the device.
  double assigned_scale() const;
  /// Has `set_grad_scale` refuse the scales at which a captured step would miss an overflow.
  /// @param least The smallest scale that stays allowed.
  void forbid_scales_below(double least);
  /// @return The number of calls, other than `step_unless` and `skip_step_at`, that may have
  ///   changed the step counts or a dynamic scale.
  std::int64_t direct_changes() const;
  /// @return The paths of its kernels, for ranks to agree on.
  std::vector<detail::TunedKernel>& tuned_kernels();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
  /// The last gradients that came in another container. Only the first such step allocates.
  std::vector<Tensor> converted_;
};

}  // namespace fusedstep
