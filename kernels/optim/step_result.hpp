#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include <fusedstep/kernels/core/buffer.hpp>

namespace fusedstep {
namespace detail {

class StepLog;
struct StepPage;

/// Holds the outcome of one step, which the kernels write in the executor's memory.
struct StepRecord {
  /// This equals the step's stamp if the step was skipped. Each step has a new stamp, so the word
  /// never needs clearing.
  std::int64_t overflow_word;
  double grad_norm, grad_scale;
};

}  // namespace detail

/// The outcome of one optimizer step. It waits for the device only when it is read, and stays valid
/// through later steps.
class StepResult {
 public:
  /// @return Whether the step changed nothing, because a gradient was not finite as it was given or
  ///   once it was unscaled.
  bool skipped() const;
  /// @return The joint norm of all gradients, unscaled but not clipped. It is not finite if a
  ///   gradient is not.
  /// @throws std::logic_error if the guard, which takes the norm, is off.
  double grad_norm() const;
  /// @return The loss scale by which this step's gradients were divided.
  double grad_scale() const;

 private:
  friend class detail::StepLog;
  StepResult(std::shared_ptr<const detail::StepPage> page, std::int64_t stamp, bool guarded);
  detail::StepRecord read() const;

  std::shared_ptr<const detail::StepPage> page_;
  std::int64_t stamp_;
  bool guarded_;
};

namespace detail {

/// Gives each step a record in the executor's memory, without allocating. It alternates between two
/// pages of records, and replaces a page only if a `StepResult` still refers to it at its next
/// turn.
class StepLog {
 public:
  struct Entry {
    StepRecord* record;
    std::int64_t stamp;
    StepResult result;
  };

  explicit StepLog(const Executor& executor);
  /// Returns the record of a new step. `guarded` says whether the step takes the gradients' norm.
  Entry next(bool guarded);

 private:
  std::array<std::shared_ptr<const StepPage>, 2> pages_;
  std::int64_t stamp_ = 0;
};

}  // namespace detail
}  // namespace fusedstep
