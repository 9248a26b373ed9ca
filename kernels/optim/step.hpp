#pragma once

#include <cstdint>

#include <fusedstep/kernels/core/chunks.hpp>
#include <fusedstep/kernels/core/read_overflow_flag.hpp>
#include <fusedstep/kernels/optim/rule.hpp>
#include <fusedstep/kernels/optim/step_options.hpp>
#include <fusedstep/kernels/optim/step_result.hpp>

// The tables of an optimizer step, and the arguments of its kernels. The kernels run in this order:
// the guard (if it is on), the prologue, and then for each pair of rule and storage the two kernels
// of a trust ratio (if the rule has one) and the update.
namespace fusedstep::detail {

/// Holds what the kernels need to know of one tensor. It does not change between steps.
struct alignas(16) TensorRow {
  /// The weights that are updated: the f32 master if there is one, or else the caller's tensor.
  void* master;
  void* state[max_states];
  /// A 16-bit array that gets the new weights rounded to `copy_type`, or null.
  void* copy;
  // The tensor's `ParameterInfo::offset` and `index`, which key its stochastic rounding.
  std::int64_t offset;
  std::uint32_t index;
  std::int32_t group;
  /// The tensor's row of `Rules`.
  std::uint8_t rule;
  DataType gradient_type, copy_type;
  /// Whether its storage rounds stochastically.
  bool dithers;
};

/// Holds what the prologue computes for one tensor in each step.
struct StepScalars {
  std::uint64_t dither_key;
  bool maximize;
  /// The bytes of the rule's formula. A `static_assert` checks that each formula fits.
  double formula[10];
};

/// Gradients are multiplied by `first` and then by `second`, which unscales and clips them. `first`
/// is 1 unless the whole factor is so small that it could be subnormal.
template <class Real>
struct GradientFactors {
  Real first, second;
};

/// The state of loss scaling, which each step leaves for the next.
struct LossScale {
  double scale;
  /// The number of steps since the scale last changed or a step was skipped.
  std::int64_t good_steps;
};

/// Holds the step's gradient factors, for tensors that are computed in either precision.
struct UnscaleFactors {
  GradientFactors<float> f32;
  GradientFactors<double> f64;
};

/// Points to the tables that all kernels of a step use, in the executor's memory. The arrays have
/// an entry for each tensor, except for `groups`.
struct StepTables {
  const TensorRow* tensors;
  /// An entry is null if the tensor has no gradient in this step.
  const void* const* gradients;
  const RuleSettings* groups;
  std::int64_t* step_counts;
  StepScalars* scalars;
  UnscaleFactors* factors;
  StepRecord* record;
  /// The number of this step. A kernel skips the step by writing it to the record.
  std::int64_t stamp;
};

FUSEDSTEP_INLINE bool is_skipped(const StepTables& tables) {
  return tables.record->overflow_word == tables.stamp;
}

/// Returns whether this step changes a tensor.
FUSEDSTEP_INLINE bool is_updated(const StepTables& tables, std::int64_t tensor) {
  return !is_skipped(tables) && tables.gradients[tensor] != nullptr;
}

/// The guard takes the norm of each block of the gradients. It skips the step if a value is not
/// finite, as it is given or once it is unscaled. An item is a block.
struct GuardArgs {
  StepTables tables;
  const Chunk* blocks;
  /// Receives the norm of each block.
  double* norms;
  /// The loss scale. It is null with clipping, which bounds the gradients whatever the scale is.
  const double* scale;
  /// A value of 0 leaves prefetching to the processor.
  std::int64_t prefetch_bytes = 0;
};

/// The prologue turns settings and counters into the scalars of this step. Item 0 computes the
/// gradient factors and updates the loss scale. Each further item serves 32 tensors.
struct PrologueArgs {
  StepTables tables;
  std::int64_t tensor_count;
  std::uint64_t seed;
  /// The guard's norms of blocks, if it ran.
  const double* norms;
  int norm_count;
  /// A value of 0 turns clipping off.
  double clip_norm;
  LossScale* loss_scale;
  /// A `growth_interval` of 0 keeps the scale fixed.
  DynamicScale dynamic;
  /// An overflow that an earlier kernel, such as an all-reduce's, may have found.
  SkipCondition skip_condition;
  /// Whether the caller skips the step. Only the loss scale changes then.
  bool host_found_overflow;
};

/// Describes a pass over all tensors that have one rule and one storage.
struct PassArgs {
  StepTables tables;
  /// A row of `Rules`.
  int rule;
  /// A row of `Storages`.
  int storage;
  /// Whether 16-bit copies are written with non-temporal stores.
  bool non_temporal;
  const Chunk* chunks;
  std::int64_t prefetch_bytes = 0;
};

/// This kernel takes the norms of each block's weights and update direction, for a trust ratio. It
/// changes no weight or state. An item is a block.
struct TrustNormArgs {
  PassArgs pass;
  double* weight_norms;
  double* direction_norms;
};

/// This kernel joins the norms of a tensor's blocks, and computes its formula again with the
/// learning rate times the trust ratio. An item is a tensor.
struct TrustRatioArgs {
  TrustNormArgs norms;
  /// The first block of each item, and then the number of all blocks.
  const std::int64_t* first_blocks;
};

/// The update applies the rule. An item is a chunk.
struct UpdateArgs {
  PassArgs pass;
};

}  // namespace fusedstep::detail
