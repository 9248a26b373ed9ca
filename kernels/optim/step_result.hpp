#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <fusedstep/kernels/core/buffer.hpp>

namespace fusedstep {
namespace detail {

class StepLog;
struct StepPage;

/// Holds the outcome of one step, which the kernels write in the executor's memory.
struct StepRecord {
  /// This equals the step's stamp if the step was skipped. Each step has a new stamp, so the word
  /// needs clearing only in a graph, whose replays all have the same one.
  std::int64_t overflow_word;
  double grad_norm, grad_scale;
};

}  // namespace detail

/// The outcome of one optimizer step. It waits for the device only when it is read, and stays valid
/// through later steps. The result of a step in a CUDA graph is that of the graph's last replay.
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

/// Gives each step a record in the executor's memory. It fills a page of records, and then takes
/// any page to which no `StepResult` refers, so it allocates only if the caller keeps many results.
/// A step that is captured in a graph gets a record of its own. Nothing is freed before the log.
class StepLog {
 public:
  struct Entry {
    StepRecord* record;
    std::int64_t stamp;
    StepResult result;
    bool is_captured;
  };

  explicit StepLog(const Executor& executor);
  /// Returns the record of a new step. `guarded` says whether the step takes the gradients' norm.
  Entry next(bool guarded);

 private:
  void turn_page();

  /// The first page is the one being filled.
  std::vector<std::shared_ptr<const StepPage>> pages_, captured_;
  std::int64_t stamp_ = 0, page_end_;
};

/// Launches a kernel that clears `count` words, so that a replay does not take the stamp that the
/// replay before it has left there for its own.
void clear_stamps(const Executor& executor, std::int64_t* words, std::int64_t count);

}  // namespace detail
}  // namespace fusedstep
