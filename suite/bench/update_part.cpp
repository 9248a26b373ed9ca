#include <fusedstep/suite/bench/update_part.hpp>

namespace fusedstep::suite {

UpdatePart::UpdatePart(const Executor& executor, const UpdateRecipe& recipe,
                       const std::vector<std::int64_t>& sizes, const Arena* gradients)
    : recipe_(recipe),
      states_(find_rule(recipe.rule).states),
      weights_(allocate(executor, "weights", sizes)),
      gradients_(gradients != nullptr ? gradients->tensors()
                                      : allocate(executor, "gradients", sizes)),
      optimizer_(executor, weights_, recipe.rule, recipe.options, {.guard = recipe.guard}) {}

double UpdatePart::arrays_needed(const UpdateRecipe& recipe) {
  return 2 + find_rule(recipe.rule).states;
}

std::vector<Tensor> UpdatePart::allocate(const Executor& executor, const std::string& label,
                                         const std::vector<std::int64_t>& sizes) {
  if (!recipe_.separate) return arenas_.emplace_back(executor, label, sizes).tensors();
  std::vector<Tensor> tensors;
  for (const std::int64_t size : sizes) {
    allocations_.push_back(detail::allocate(executor, label, (size + 1) * sizeof(float)));
    tensors.emplace_back(reinterpret_cast<float*>(allocations_.back().get()) + 1, size);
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
  // Arenas, the optimizer's own included, are walked as one array from their first tensor on.
  const std::vector<std::int64_t> sizes =
      recipe_.separate ? detail::sizes_of(weights_) : std::vector{arenas_.front().flat().size()};
  std::vector<detail::Traffic> passes;
  for (std::size_t i = 0; recipe_.guard && i < sizes.size(); ++i)
    passes.push_back({sizes[i], gradients_[i].floats()});
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    passes.push_back({sizes[i], gradients_[i].floats(), {weights_[i].floats()}});
    for (int array = 0; array < states_; ++array)
      passes.back().updated[1 + array] = optimizer_.state(array)[i].floats();
  }
  return passes;
}

}  // namespace fusedstep::suite
