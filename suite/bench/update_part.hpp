#pragma once

#include <memory>
#include <string>
#include <vector>

#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/core/traffic.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>
#include <fusedstep/suite/bench/check.hpp>

namespace fusedstep::suite {

struct UpdateRecipe {
  std::string rule;
  RuleOptions options = {};
  bool guard = false;
  /// Whether weights and gradients are allocated one by one, each a value past an aligned address.
  bool separate = false;
};

/// The update of a case: weights, and an optimizer over them.
class UpdatePart {
 public:
  /// It allocates gradients of its own unless it is given some.
  UpdatePart(const Executor& executor, const UpdateRecipe& recipe,
             const std::vector<std::int64_t>& sizes, const Arena* gradients);

  /// How many arrays of the model's size it needs, its own gradients included.
  static double arrays_needed(const UpdateRecipe& recipe);

  const std::vector<Tensor>& weights() const { return weights_; }
  const std::vector<Tensor>& gradients() const { return gradients_; }
  /// The weights, then each array of state.
  std::vector<CheckedArray> results() const;

  void run() { optimizer_.step(gradients_); }
  /// The baseline on a CPU: the same arrays through the plain Kokkos kernels.
  Contender portable() const;
  std::vector<detail::Traffic> traffic() const;

 private:
  std::vector<Tensor> allocate(const Executor& executor, const std::string& label,
                               const std::vector<std::int64_t>& sizes);

  UpdateRecipe recipe_;
  int states_;
  std::vector<Arena> arenas_;
  std::vector<std::shared_ptr<std::byte>> allocations_;
  std::vector<Tensor> weights_, gradients_;
  Optimizer optimizer_;
};

}  // namespace fusedstep::suite
