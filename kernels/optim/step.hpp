#pragma once

#include <cstdint>

#include <fusedstep/kernels/core/chunks.hpp>
#include <fusedstep/kernels/core/read_overflow_flag.hpp>
#include <fusedstep/kernels/optim/rule.hpp>
#include <fusedstep/kernels/optim/step_options.hpp>
#include <fusedstep/kernels/optim/step_result.hpp>

// The kernels of a step, in the order in which they run.
namespace fusedstep::detail {

/// One tensor's arrays, and where its settings are.
struct alignas(16) TensorRow {
  void* master;  ///< The weights that are updated.
  void* state[max_states];
  void* copy;  ///< Gets them rounded to `copy_type`. May be null.
  // The tensor's `ParameterInfo::offset` and `index`, which key its stochastic rounding.
  std::int64_t offset;
  std::uint32_t index;
  std::int32_t group;
  std::uint8_t rule;  ///< A row of `Rules`.
  DataType gradient_type, copy_type;
  bool dithers;
};

/// What the prologue forms for one tensor.
struct RuleSlot {
  std::uint64_t dither_key;
  bool maximize;
  double formula[10];  ///< Room for any.
};

/// Gradients are multiplied by both in turn. `lead` is 1 unless their product would be subnormal.
template <class Real>
struct GradientFactors {
  Real lead, rest;
};

/// What one step leaves for the next.
struct LossScale {
  double scale;
  std::int64_t good_steps;  ///< Since the scale last changed.
};

/// What the prologue forms for all tensors.
struct StepFactors {
  GradientFactors<float> narrow;
  GradientFactors<double> wide;
};

/// What all kernels of a step work on. Arrays but `groups` have a row for each tensor.
struct StepTables {
  const TensorRow* tensors;
  const void* const* gradients;  ///< Null for a tensor that has none in this step.
  const RuleSettings* groups;
  std::int64_t* step_counts;
  RuleSlot* slots;
  StepFactors* factors;
  StepRecord* record;
  std::int64_t stamp;
};

FUSEDSTEP_INLINE bool is_skipped(const StepTables& tables) {
  return tables.record->verdict == tables.stamp;
}

FUSEDSTEP_INLINE bool is_updated(const StepTables& tables, std::int64_t tensor) {
  return !is_skipped(tables) && tables.gradients[tensor] != nullptr;
}

/// With the guard: takes the norm of each block of the gradients, and skips the step if a value is
/// not finite, as it is given or once it is unscaled. An item is a block.
struct GuardArgs {
  StepTables tables;
  const Chunk* blocks;
  double* norms;
  /// The loss scale, or null if the gradients are clipped, which bounds them whatever the scale.
  const double* scale;
};

/// The first item forms the step's factors and moves the loss scale. Each other one counts the step
/// and forms the scalars for 32 tensors.
struct PrologueArgs {
  StepTables tables;
  std::int64_t tensor_count;
  std::uint64_t seed;
  const double* norms;
  int norm_count;
  double clip_norm;  ///< 0 for none.
  LossScale* loss_scale;
  DynamicScale dynamic;  ///< Applies unless its interval is 0.
  SkipCondition skip_condition;
  bool skips;  ///< Whether the host knows of an overflow.
};

/// A pass over the tensors of one rule and storage.
struct PassArgs {
  StepTables tables;
  int rule, storage;
  bool outgrows_caches;
  const Chunk* chunks;
  std::int64_t prefetch_bytes = 0;
};

/// For a rule that is scaled by tensor: takes the norms of each block's weights and direction, and
/// writes nothing else. An item is a block.
struct MeasureArgs {
  PassArgs pass;
  double* weight_norms;
  double* direction_norms;
};

/// Then forms the scalars anew, at the scaled rate. An item is a tensor.
struct RescaleArgs {
  MeasureArgs measured;
  const std::int64_t* first_blocks;  ///< For each item, and one more.
};

/// Applies the rule. An item is a chunk.
struct UpdateArgs {
  PassArgs pass;
};

}  // namespace fusedstep::detail
