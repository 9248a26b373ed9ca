#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/core/conversion.hpp>
#include <fusedstep/kernels/limits/traffic.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>
#include <fusedstep/suite/bench/check.hpp>

namespace fusedstep::suite {

struct UpdateRecipe {
  std::string rule;
  RuleOptions options;
  StepOptions step;
  DataType type;  ///< Of the weights and gradients.
  std::optional<DataType> copy;
  /// Whether the caller's tensors are allocated one by one, each a value past an aligned address.
  bool separate = false;

  RuleSettings settings() const { return resolve_settings(find_rule(rule), options); }
  bool scaled_by_tensor() const;
};

/// The update of a case: weights, and an optimizer over them.
class UpdatePart {
 public:
  /// `means` are the gradients that an exchange leaves, if there is one. Each step first rounds
  /// them to the weights' type, unless that is theirs.
  UpdatePart(const Executor& executor, const UpdateRecipe& recipe,
             const std::vector<std::int64_t>& sizes, const Arena* means);

  /// How many fp32 arrays of the model's size it needs.
  static double arrays_needed(const UpdateRecipe& recipe, bool has_means);

  void set_weights(const std::function<reference::Values(const Slice&)>& make);
  const std::vector<Tensor>& gradients() const { return gradients_; }
  /// Those that there are of the masters, weights and copies, then each array of state.
  std::vector<CheckedArray> results() const;
  /// Masters included.
  std::int64_t state_bytes() const;

  StepResult run(const detail::OverflowFlag& overflow = {});
  /// The baseline on a CPU: the same arrays through the plain Kokkos kernels.
  TimedOp portable() const;
  /// The baseline on a CUDA GPU, for fp32 AdamW with nothing around it.
  std::optional<TimedOp> plain_cuda() const;
  std::vector<detail::Traffic> traffic() const;

 private:
  std::vector<Tensor> allocate(const std::string& label, const std::vector<std::int64_t>& sizes,
                               DataType type);
  /// A group with the optimizer's own masters and state.
  ParamGroup whole_group() const;

  Executor executor_;
  UpdateRecipe recipe_;
  std::vector<Arena> arenas_;
  std::vector<std::shared_ptr<std::byte>> allocations_;
  ParamGroup group_;
  std::vector<Tensor> gradients_;
  std::vector<Tensor> unrounded_;  ///< The means, if `rounding_` makes the gradients from them.
  std::optional<detail::Conversion> rounding_;
  Optimizer optimizer_;
};

}  // namespace fusedstep::suite
