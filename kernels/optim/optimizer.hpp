#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include <fusedstep/kernels/core/executor.hpp>
#include <fusedstep/kernels/core/tensor.hpp>
#include <fusedstep/kernels/optim/settings.hpp>
#include <fusedstep/kernels/optim/step_result.hpp>

namespace fusedstep {

/// Weights that share settings.
struct ParamGroup {
  std::vector<Tensor> params = {};
  /// Overrides the optimizer's settings for this group.
  RuleOptions options = {};
  /// The caller's own state, used as it stands: for each of the rule's arrays, a list shaped like
  /// `params`. If this is empty, the optimizer allocates zeroed state.
  std::vector<std::vector<Tensor>> state = {};
};

/// Settings of the step as a whole.
struct StepOptions {
  /// Whether to read the gradients first, and skip the step if any is not finite.
  bool guard = false;
};

/// Updates all tensors of a model in one fused pass. A step allocates nothing and launches two
/// kernels, or three with the guard, whatever the number of tensors.
///
/// Tensors are numbered through the groups in order, and must outlive the optimizer. A mistake
/// throws `std::invalid_argument` before anything is written.
class Optimizer {
 public:
  /// `rule` is a name from `rule_table()`, such as "adamw".
  Optimizer(const Executor& executor, std::vector<Tensor> params, std::string_view rule,
            const RuleOptions& options = {}, const StepOptions& step_options = {});
  Optimizer(const Executor& executor, const std::vector<ParamGroup>& groups, std::string_view rule,
            const RuleOptions& options = {}, const StepOptions& step_options = {});
  Optimizer(Optimizer&& other) noexcept;
  Optimizer& operator=(Optimizer&& other) noexcept;
  ~Optimizer();

  /// Takes a gradient for each tensor, and leaves them unchanged. A tensor whose gradient is
  /// `Tensor()` is not touched and does not count the step. On a GPU this returns at once.
  StepResult step(std::span<const Tensor> gradients);
  StepResult step(std::initializer_list<Tensor> gradients) {
    return step(std::span(gradients.begin(), gradients.size()));
  }

  /// One of the rule's arrays of state, for each tensor. For Adam, 0 is m and 1 is v.
  const std::vector<Tensor>& state(std::size_t array) const;
  /// How many steps each tensor has taken. Waits for the device.
  std::vector<std::int64_t> step_counts() const;

 private:
  class Plan;
  std::unique_ptr<Plan> plan_;
};

}  // namespace fusedstep
