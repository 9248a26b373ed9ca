#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <fusedstep/kernels/core/chunk_table.hpp>
#include <fusedstep/kernels/core/tuned_kernel.hpp>
#include <fusedstep/kernels/optim/parameter_arrays.hpp>
#include <fusedstep/kernels/optim/step.hpp>

namespace fusedstep::detail {

/// Owns an optimizer's tables and counters in the executor's memory, and launches the kernels of a
/// step. The constructor does all planning and allocation.
class StepPlan {
 public:
  StepPlan(const Executor& executor, const ParameterArrays& arrays, const GroupSettings& settings,
           const StepOptions& options);

  const StepOptions& options() const { return options_; }
  /// Returns the path of each pass.
  std::vector<TunedKernel>& kernels() { return kernels_; }
  /// Launches one step. `gradients` and `groups` are tables in the executor's memory.
  StepResult run(const void* const* gradients, const RuleSettings* groups,
                 const SkipCondition& skip_condition);
  /// Updates the loss scale as a skipped step does. `scale` is as in a `SkipCondition`.
  void skip(const double* scale);
  /// Returns the address of the loss scale in the executor's memory.
  const double* resident_scale() const { return &loss_scale_.as<LossScale>()->scale; }
  /// Returns the scale that the host set last. A dynamic scale may have changed since.
  double assigned_scale() const { return assigned_scale_; }

  // The getters wait for the device.
  std::vector<std::int64_t> step_counts() const;
  void set_step_counts(std::span<const std::int64_t> counts);
  LossScale loss_scale() const;
  void set_loss_scale(const LossScale& scale);

 private:
  /// The tensors cut into the blocks of a norm, with a buffer for `lists` norms of each block.
  struct Blocks {
    Blocks(const Executor& executor, std::span<const std::int64_t> sizes, int lists);

    ChunkTable table;
    Buffer norms;
  };

  /// The tensors of one rule and storage, which are updated by one launch.
  struct Pass {
    int rule, storage;
    ChunkTable chunks;
    // Only a rule with a trust ratio has these two.
    std::optional<Blocks> blocks = {};
    std::optional<Table<std::int64_t>> first_blocks = {};
  };

  void add_pass(const RuleVariant& variant, int storage, std::span<const std::int64_t> sizes);
  StepTables tables_for(const StepLog::Entry& entry, const void* const* gradients,
                        const RuleSettings* groups);
  void run_prologue(const StepTables& tables, const SkipCondition& skip_condition,
                    bool host_found_overflow);
  void run_pass(Pass& pass, const TunedKernel& kernel, const StepTables& tables);
  /// The guard and the prologue take the path of the largest pass. They then run on its threads,
  /// and wake no vector units that it leaves idle.
  Work on_main_path(const Work& work) const;
  /// The guard only reads, which some processors do fastest with their own prefetcher alone. It
  /// prefetches only where the largest pass has been given more than the default distance.
  std::int64_t guard_prefetch_bytes() const;

  Executor executor_;
  StepOptions options_;
  std::int64_t count_;
  double assigned_scale_ = 1;
  Table<TensorRow> tensors_;
  std::optional<Blocks> guard_;
  std::vector<Pass> passes_;
  std::vector<TunedKernel> kernels_;
  std::size_t largest_pass_ = 0;
  Buffer step_counts_, scalars_, factors_, loss_scale_;
  StepLog log_;
};

}  // namespace fusedstep::detail
