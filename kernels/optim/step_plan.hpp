#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <fusedstep/kernels/core/chunk_table.hpp>
#include <fusedstep/kernels/optim/step.hpp>
#include <fusedstep/kernels/optim/written_arrays.hpp>

namespace fusedstep::detail {

/// The tables and counters of an optimizer, where its kernels run, and the launches of one step.
class StepPlan {
 public:
  StepPlan(const Executor& executor, const WrittenArrays& arrays, const GroupSettings& settings,
           const StepOptions& options);

  const StepOptions& options() const { return options_; }
  StepResult run(const void* const* gradients, const RuleSettings* groups,
                 const SkipCondition& skip_condition);
  /// Moves the loss scale as a skipped step does. `scale` is as in a `SkipCondition`.
  void skip(const double* scale);
  const double* resident_scale() const { return &loss_scale_.as<LossScale>()->scale; }
  /// The scale that the host set last. A dynamic one may have moved since.
  double assigned_scale() const { return assigned_scale_; }

  // Reading waits for the device.
  std::vector<std::int64_t> step_counts() const;
  void set_step_counts(std::span<const std::int64_t> counts);
  LossScale loss_scale() const;
  void set_loss_scale(const LossScale& scale);

 private:
  /// Tensors cut into the blocks of a norm, with room for `lists` norms of each.
  struct Blocks {
    Blocks(const Executor& executor, std::span<const std::int64_t> sizes, int lists);

    ChunkTable table;
    Buffer norms;
  };

  /// The tensors of one rule and storage, which share launches.
  struct Pass {
    int rule, storage;
    ChunkTable chunks;
    // For a rule that is scaled by tensor:
    std::optional<Blocks> blocks = {};
    std::optional<Table<std::int64_t>> first_blocks = {};
  };

  void add_pass(const RuleForm& form, int storage, std::span<const std::int64_t> sizes);
  StepTables tables_for(const StepLog::Entry& entry, const void* const* gradients,
                        const RuleSettings* groups);
  void run_prologue(const StepTables& tables, const SkipCondition& skip_condition, bool skips);
  void run_pass(Pass& pass, const StepTables& tables);

  Executor executor_;
  StepOptions options_;
  std::int64_t count_;
  bool outgrows_caches_ = false;
  double assigned_scale_ = 1;
  Table<TensorRow> tensors_;
  std::optional<Blocks> guard_;
  std::vector<Pass> passes_;
  Buffer step_counts_, slots_, factors_, loss_scale_;
  StepLog log_;
};

}  // namespace fusedstep::detail
