#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <fusedstep/comm/all_reduce.hpp>
#include <fusedstep/comm/strategy.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>

namespace fusedstep {

/// What a worker has seen in a step. `loss` and `metric` are sums over its samples.
struct BatchSums {
  std::int64_t samples = 1;
  double loss = 0, metric = 0;
};

/// One worker's part in one step.
struct WorkerBatch {
  /// For each tensor, the sum over the samples: in the tensor's type, or in that of the exchange.
  /// `Tensor()` is none. With no samples, the list may be empty.
  std::span<const Tensor> gradients = {};
  BatchSums sums = {};
};

/// What became of a step. It is the same on all ranks.
struct StepSummary {
  std::int64_t samples = 0;     ///< Of all workers.
  double loss = 0, metric = 0;  ///< Means over those samples.
  /// Whether the gradients that were due had a value out of range, so that their exchange was
  /// skipped or undone.
  bool overflowed = false;
  /// The inner optimizer's step, if it took one.
  std::optional<StepResult> update = {};

  bool skipped() const { return overflowed || (update && update->skipped()); }
};

/// Seconds on this rank. `encode` has all of the codec's work, and `wait` moving and awaiting
/// bytes.
struct PhaseTimes {
  double compute = 0, encode = 0, wait = 0, update = 0;

  double total() const { return compute + encode + wait + update; }
};

/// How far a `DistributedOptimizer` has come. It is the same on all ranks.
struct Position {
  /// What the next asynchronous step has to apply.
  enum class Due : std::uint8_t { nothing, mean, overflow };

  std::int64_t steps = 0, samples = 0, exchanges = 0;
  double grad_scale = 1;  ///< Of the residuals, and of what is due.
  Due due = Due::nothing;
  std::vector<std::size_t> left_out = {};  ///< The tensors for which no mean is due.

  bool operator==(const Position& other) const = default;
};

/// An optimizer that steps on the mean gradient of all workers, on any number of ranks, to the same
/// bits. Building it, its steps and `finish` are collective. A bad tensor throws on its own rank
/// only, before anything is sent. Ranks that differ in a setting, a count or the tensors that they
/// update all throw `std::invalid_argument`, before the step changes anything.
class DistributedOptimizer {
 public:
  /// Writes a worker's gradients to every value of the tensors that are given, which leave out
  /// those that are frozen, unless it has no samples.
  using Backward = std::function<BatchSums(int worker, std::span<const Tensor> gradients)>;

  /// Gives all ranks the weights, masters and copies of rank 0.
  DistributedOptimizer(Optimizer inner, const std::shared_ptr<Transport>& transport,
                       const Strategy& strategy = {});
  DistributedOptimizer(DistributedOptimizer&& other) noexcept;
  DistributedOptimizer& operator=(DistributedOptimizer&& other) noexcept;
  ~DistributedOptimizer();

  Optimizer& inner();
  const Optimizer& inner() const;
  /// With its defaults filled in.
  const Strategy& strategy() const;
  const std::shared_ptr<Transport>& transport() const;

  /// Whether the next step exchanges. Until then, each rank is the only worker that there is.
  bool distributed() const;
  int workers() const;
  WorkerRange local_workers() const;
  /// Room for a local worker's gradients in the next step, in the exchange's type. Using it saves
  /// the copy that an asynchronous step must make.
  std::span<const Tensor> gradients(int local_worker);

  /// Takes a batch for each of `local_workers()`, whose gradients are free again on return. Returns
  /// false, and changes nothing, if no worker has a sample. A tensor for which no worker has a
  /// gradient is not touched.
  bool step(std::span<const WorkerBatch> local);
  /// For one worker on each rank.
  bool step(std::span<const Tensor> gradients, const BatchSums& sums = {});
  bool step(std::initializer_list<Tensor> gradients, const BatchSums& sums = {}) {
    return step(std::span(gradients.begin(), gradients.size()), sums);
  }
  /// A step on what `backward` computes for each local worker, without the tensors `left_alone`.
  bool minimize(const Backward& backward, const std::vector<std::size_t>& left_alone = {});
  /// In asynchronous mode, moves gradients along without waiting. Call it often while computing.
  void progress();
  /// Applies what an asynchronous step has left. Call it after the last.
  void finish();
  /// Of the last step, or `finish`. With a guard this waits for the device, as no step does.
  const StepSummary& last() const;

  /// While this is on, time is added to the phases. On a GPU, steps then wait for each kernel.
  void time_phases(bool on);
  /// `compute` is that of `minimize` alone.
  PhaseTimes phase_times() const;
  /// Of all steps so far: the gradients' bytes that this rank has sent, and those of one sender's
  /// messages, which do not depend on the ranks.
  std::int64_t bytes_sent() const;
  std::int64_t encoded_bytes() const;

  /// Waits for gradients that still travel. What the next step depends on is then this, the
  /// weights, the inner optimizer, the residuals of `exchange()`, and `due_mean()`.
  Position position();
  /// Goes on from there. Restore the rest yourself. Not collective.
  void resume(const Position& position);
  /// The all-reduce that has the codec.
  AllReduce& exchange();
  /// In asynchronous mode, the mean that the next step applies, by tensor. Otherwise none.
  std::span<const Tensor> due_mean();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace fusedstep
