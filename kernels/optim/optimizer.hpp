#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include <fusedstep/kernels/core/executor.hpp>
#include <fusedstep/kernels/core/overflow_flag.hpp>
#include <fusedstep/kernels/core/parameter_info.hpp>
#include <fusedstep/kernels/core/state_dict.hpp>
#include <fusedstep/kernels/core/tensor.hpp>
#include <fusedstep/kernels/optim/saved_state.hpp>
#include <fusedstep/kernels/optim/settings.hpp>
#include <fusedstep/kernels/optim/step_options.hpp>
#include <fusedstep/kernels/optim/step_result.hpp>

namespace fusedstep {

/// Weights that share settings. Each list that is not empty is shaped like `params`.
struct ParamGroup {
  std::vector<Tensor> params = {};
  /// Overrides the optimizer's settings for this group.
  RuleOptions options = {};
  /// The caller's own state, used as it stands: a list for each of the rule's arrays. If this is
  /// empty, the optimizer allocates zeroed state.
  std::vector<std::vector<Tensor>> state = {};
  /// For `f32` weights: `bf16` or `f16` tensors that each update also writes, or `Tensor()`.
  std::vector<Tensor> copies = {};
  /// For `bf16` or `f16` weights with `f32` state: the caller's own masters, used as they stand.
  /// For a `Tensor()`, or if this is empty, the optimizer makes one from the weights.
  std::vector<Tensor> masters = {};
  /// These weights are never written and have no state, and their gradients are ignored.
  bool frozen = false;
  /// A descriptor for each tensor, which names it or says which slice of a parameter it is. By
  /// default each is a whole flat parameter, whose index is its position among all groups' tensors.
  std::vector<ParameterInfo> parameters = {};
};

/// One array that an optimizer keeps for one tensor, in the executor's memory.
struct StateArray {
  std::size_t tensor;
  std::string_view name;  ///< "master", or one of `state_names`.
  Tensor values;
};

/// Updates all tensors of a model in one fused pass. A step allocates nothing, and its launches do
/// not depend on the number of tensors.
///
/// Tensors are numbered through the groups in order, and must outlive the optimizer. A mistake
/// throws `std::invalid_argument` before anything is written.
class Optimizer {
 public:
  /// `rule` is a name from `rule_table()`, such as "adamw". The tensors form group 0.
  Optimizer(const Executor& executor, std::vector<Tensor> params, std::string_view rule,
            const RuleOptions& options = {}, const StepOptions& step_options = {});
  Optimizer(const Executor& executor, const std::vector<ParamGroup>& groups, std::string_view rule,
            const RuleOptions& options = {}, const StepOptions& step_options = {});
  template <TensorRange List>
  Optimizer(const Executor& executor, const List& params, std::string_view rule,
            const RuleOptions& options = {}, const StepOptions& step_options = {})
      : Optimizer(executor, tensors_of(params), rule, options, step_options) {}
  Optimizer(const Executor& executor, std::initializer_list<ParamGroup> groups,
            std::string_view rule, const RuleOptions& options = {},
            const StepOptions& step_options = {})
      : Optimizer(executor, std::vector(groups), rule, options, step_options) {}
  Optimizer(Optimizer&& other) noexcept;
  Optimizer& operator=(Optimizer&& other) noexcept;
  ~Optimizer();

  /// Takes a gradient for each tensor, of its type, and leaves them unchanged. A tensor whose
  /// gradient is `Tensor()` is not touched and does not count the step. On a GPU this returns at
  /// once.
  StepResult step(std::span<const Tensor> gradients);
  StepResult step(std::initializer_list<Tensor> gradients) {
    return step(std::span(gradients.begin(), gradients.size()));
  }

  template <TensorRange List>
    requires(!std::convertible_to<const List&, std::span<const Tensor>>)
  StepResult step(const List& gradients) {
    converted_.assign(std::ranges::begin(gradients), std::ranges::end(gradients));
    return step(converted_);
  }
  /// Refuses what `step` would refuse, and takes no step.
  void check_gradients(std::span<const Tensor> gradients);

  const Executor& executor() const;
  const RuleInfo& rule() const;
  /// The weights of all groups, and their copies, of which a tensor without one has `Tensor()`.
  const std::vector<Tensor>& params() const;
  const std::vector<Tensor>& copies() const;
  /// @return The descriptor of each tensor of `params()`, with its defaults filled in.
  const std::vector<ParameterInfo>& parameters() const;
  /// With `guard` and the first `grad_scale` settled.
  const StepOptions& step_options() const;

  std::size_t group_count() const;
  std::size_t group_of(std::size_t tensor) const;
  RuleSettings settings(std::size_t group = 0) const;
  /// Sets the rate of every group.
  void set_lr(double lr);
  void set_lr(std::size_t group, double lr) { set_options(group, {.lr = lr}); }
  /// Changes the settings that are set in `options`. They must not change which state is kept.
  void set_options(std::size_t group, const RuleOptions& options);
  /// A frozen tensor keeps its state, and its gradient is ignored.
  void set_frozen(std::size_t tensor, bool frozen = true);
  bool is_frozen(std::size_t tensor) const;

  /// What to multiply the next loss by. Waits for the device.
  double grad_scale() const;
  /// Has a dynamic scale back off as in a skipped step, for an overflow that was found elsewhere,
  /// such as in an all-reduce.
  void skip_step();
  /// A dynamic scale goes on from there, and counts its good steps afresh.
  void set_grad_scale(double scale);
  /// The steps since a dynamic scale last changed. Waits for the device.
  std::int64_t good_steps() const;
  void set_good_steps(std::int64_t steps);

  /// The `f32` master of each tensor, or `Tensor()` for one that has none.
  const std::vector<Tensor>& masters() const;
  /// Makes each master anew from its weights. Call it after writing to weights that have one.
  void refresh_masters();

  /// One of the rule's arrays of state, for each tensor. For Adam, 0 is m and 1 is v. A tensor that
  /// does not keep it has `Tensor()`.
  const std::vector<Tensor>& state(std::size_t array) const;
  /// Lists all that the next step depends on, the weights included. Waits for the device.
  StateDict state();
  /// Every master and array of state, tensor by tensor.
  std::vector<StateArray> list_state() const;
  /// How many steps each tensor has taken. Waits for the device.
  std::vector<std::int64_t> step_counts() const;
  void set_step_counts(const std::vector<std::int64_t>& counts);

  /// A copy of all that steps change, apart from the weights. Waits for the device.
  SavedState save() const;
  /// Takes what an optimizer with the same rule, sizes and types has saved, on any executor.
  void load(const SavedState& saved);

  // For a distributed optimizer, whose decisions stay on the device.
  StepResult step_unless(const detail::SkipCondition& skip_condition,
                         std::span<const Tensor> gradients);
  void skip_step_at(const double* resident_scale);
  const double* resident_scale() const;
  /// The loss scale that was set last, from which a dynamic one may have moved. It does not wait.
  double assigned_scale() const;
  /// How many calls, other than the first two above, may have changed the step counts or a dynamic
  /// scale.
  std::int64_t direct_changes() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
  std::vector<Tensor> converted_;  ///< Kept, so that only the first step allocates it.
};

}  // namespace fusedstep
