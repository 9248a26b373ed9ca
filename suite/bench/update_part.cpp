#include <fusedstep/suite/bench/update_part.hpp>

namespace fusedstep::suite {

UpdatePart::UpdatePart(const Executor& executor, const UpdateRecipe& recipe,
                       const std::vector<std::int64_t>& sizes, const Arena* gradients)
    : recipe_(recipe),
      states_(find_rule(recipe.rule).states),
      weight_arena_(executor, "weights", sizes),
      gradient_arena_(gradients != nullptr ? *gradients : Arena(executor, "gradients", sizes)),
      weights_(tensors_like(executor, weight_arena_)),
      gradients_(tensors_like(executor, gradient_arena_)),
      optimizer_(executor, weights_, recipe.rule, recipe.options, {.guard = recipe.guard}) {}

double UpdatePart::arrays_needed(const UpdateRecipe& recipe) {
  return (recipe.separate ? 4 : 2) + find_rule(recipe.rule).states;
}

std::vector<Tensor> UpdatePart::tensors_like(const Executor& executor, const Arena& arena) {
  std::vector<Tensor> tensors = arena.tensors();
  if (!recipe_.separate) return tensors;
  for (Tensor& tensor : tensors) {
    allocations_.push_back(
        detail::allocate(executor, "tensor", (tensor.size() + 1) * sizeof(float)));
    tensor = Tensor(reinterpret_cast<float*>(allocations_.back().get()) + 1, tensor.size());
  }
  return tensors;
}

std::vector<CheckedArray> UpdatePart::results() const {
  std::vector<CheckedArray> arrays{{"weights", weights_}};
  for (int i = 0; i < states_; ++i)
    arrays.push_back({"state " + std::to_string(i), optimizer_.state(i)});
  return arrays;
}

Contender UpdatePart::portable() const {
  std::vector<ParamGroup> groups(1, {.params = weights_});
  for (int i = 0; i < states_; ++i) groups[0].state.push_back(optimizer_.state(i));
  const auto plain =
      std::make_shared<Optimizer>(Executor::host({.simd = "portable"}), groups, recipe_.rule,
                                  recipe_.options, StepOptions{.guard = recipe_.guard});
  return {"plain Kokkos", [this, plain] { plain->step(gradients_); }};
}

std::vector<detail::Traffic> UpdatePart::traffic() const {
  const Tensor gradients = gradient_arena_.flat();
  std::vector<detail::Traffic> passes(recipe_.guard ? 2 : 1,
                                      {.size = gradients.size(), .read = gradients.floats()});
  passes.back().updated[0] = weight_arena_.flat().floats();
  // Each array of the optimizer's own state is an arena like the weights'.
  for (int i = 0; i < states_; ++i)
    passes.back().updated[1 + i] = optimizer_.state(i).front().floats();
  return passes;
}

}  // namespace fusedstep::suite
