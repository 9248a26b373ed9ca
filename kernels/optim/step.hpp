#pragma once

#include <cstdint>

#include <fusedstep/kernels/core/chunks.hpp>
#include <fusedstep/kernels/optim/settings.hpp>

namespace fusedstep::detail {

inline constexpr int max_states = 2;

/// The arrays that a step writes for one tensor: its weights, then its state.
struct TensorArrays {
  float* array[1 + max_states];
  std::int64_t group;
};

/// Room for any rule's scalars.
struct alignas(16) RuleSlot {
  float scalars[8];
};

/// What both kernels of a step work on. All but `groups` have a row for each tensor.
struct StepTables {
  int rule;
  std::int64_t tensor_count;
  const TensorArrays* tensors;
  const float* const* gradients;  ///< Null for a tensor that has none in this step.
  const RuleSettings* groups;
  std::int64_t* step_counts;
  RuleSlot* rules;
  /// The step is skipped if the range check has left `stamp` in `*verdict`.
  const std::int64_t* verdict;
  std::int64_t stamp;
};

/// Counts the step and forms each tensor's scalars. An item is 32 tensors.
struct PrologueArgs {
  StepTables tables;
};

/// Applies the rule. An item is a chunk.
struct UpdateArgs {
  StepTables tables;
  const Chunk* chunks;
};

}  // namespace fusedstep::detail
