#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include <fusedstep/kernels/core/buffer.hpp>

namespace fusedstep {
namespace detail {

class StepLog;
struct StepPage;

/// What the kernels leave of one step.
struct StepRecord {
  std::int64_t verdict;  ///< The step's stamp if it is skipped. A new stamp saves clearing this.
  double grad_norm, grad_scale;
};

}  // namespace detail

/// What became of one step. It waits for the device only when it is read, and stays valid through
/// later steps.
class StepResult {
 public:
  /// Whether the guard found a gradient that is not finite, as it was given or once it was
  /// unscaled, so that nothing changed.
  bool skipped() const;
  /// The norm of all gradients together, unscaled but not clipped. It is not finite if a gradient
  /// is not. The guard measures it: without one, this throws `std::logic_error`.
  double grad_norm() const;
  /// What this step's gradients were divided by.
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

/// Gives each step a record in device memory. Two pages take turns, and a page is replaced only if
/// a `StepResult` still refers to it when its turn comes again.
class StepLog {
 public:
  struct Entry {
    StepRecord* record;
    std::int64_t stamp;
    StepResult result;
  };

  explicit StepLog(const Executor& executor);
  Entry next(bool guarded);

 private:
  std::array<std::shared_ptr<const StepPage>, 2> pages_;
  std::int64_t stamp_ = 0;
};

}  // namespace detail
}  // namespace fusedstep
