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

/// What one worker has computed in a step, apart from its gradients.
struct BatchSums {
  /// The number of samples in the worker's part of the batch, from 0 to 2^40.
  std::int64_t samples = 1;
  /// The sums, over those samples, of the loss and of any metric, such as 1 for a right answer.
  double loss = 0, metric = 0;
};

/// One worker's part in one step.
struct WorkerBatch {
  /// For each parameter, the sum of its gradient over the worker's samples, in the type of the
  /// parameter or of the exchange. `Tensor()` means that the worker has no gradient for it. The
  /// list may be empty if the worker has no samples.
  std::span<const Tensor> gradients = {};
  BatchSums sums = {};
};

/// Consecutive parameters, numbered as in `Optimizer::params()`.
struct ParameterRange {
  std::size_t first = 0;
  std::size_t count = 1;
};

/// The outcome of a step. It is the same on all ranks.
struct StepSummary {
  /// The samples of all workers.
  std::int64_t samples = 0;
  /// The means of the loss and the metric over those samples.
  double loss = 0, metric = 0;
  /// Whether the gradients that this step was to apply had a value out of range. Their exchange
  /// then changed no residual, and no update was made.
  bool overflowed = false;
  /// The result of the inner optimizer's step, if it took one.
  std::optional<StepResult> update = {};

  /// Returns whether an update was left out, because of the exchange's guard or the optimizer's.
  bool skipped() const { return overflowed || (update && update->skipped()); }
};

/// The seconds that this rank has spent in each phase of its steps.
struct PhaseTimes {
  double compute = 0;  ///< In the function that was given to `minimize`.
  double encode = 0;   ///< In the codec: encoding, summing and decoding.
  double wait = 0;     ///< Moving bytes, and waiting for them.
  double update = 0;   ///< In the inner optimizer.

  /// Returns the sum of the four phases.
  double total() const { return compute + encode + wait + update; }
};

/// Says how far a `DistributedOptimizer` has come. It is the same on all ranks.
struct Position {
  /// What the next asynchronous step will apply: nothing, a mean, or the news of an overflow.
  enum class Due : std::uint8_t { nothing, mean, overflow };

  /// The steps so far, their samples, and how many of them exchanged gradients.
  std::int64_t steps = 0, samples = 0, exchanges = 0;
  /// The loss scale of the residuals, and of the mean that is due.
  double grad_scale = 1;
  Due due = Due::nothing;
  /// The parameters that the mean which is due leaves out.
  std::vector<std::size_t> left_out = {};

  /// Returns whether all members are equal.
  bool operator==(const Position& other) const = default;
};

/// Steps an optimizer on the mean gradient of all logical workers, to the same bits on any number
/// of ranks. It does what PyTorch's DistributedDataParallel and an optimizer do together.
///
/// The constructor, `begin_step`, `step`, `minimize` and `finish` are collective. A bad tensor
/// throws `std::invalid_argument` on its own rank only, before anything is sent. If the ranks
/// differ in a setting, a count or the parameters that they train, all throw that, and no weight
/// changes.
///
/// A step can be captured in a CUDA graph, as docs/cuda-graphs.md describes. From then on, `last`,
/// `bytes_sent`, `encoded_bytes` and `resume` wait for the GPU, which counts the replays.
class DistributedOptimizer {
 public:
  /// Computes the gradients of one worker for `minimize`, and returns that worker's sums. Unless it
  /// has no samples, it must write every value of `gradients`, in which a parameter that is frozen
  /// or left alone is `Tensor()`.
  using Backward = std::function<BatchSums(int worker, std::span<const Tensor> gradients)>;

  /// Takes over an optimizer, and gives all ranks the weights, masters and copies of rank 0.
  /// @param inner The optimizer that updates the weights. Its state is not sent to other ranks.
  /// @param transport Connects the ranks.
  /// @param strategy How gradients are exchanged. By default they are exchanged uncompressed, and
  ///   each rank is one worker.
  DistributedOptimizer(Optimizer inner, const std::shared_ptr<Transport>& transport,
                       const Strategy& strategy = {});
  /// A distributed optimizer can be moved, but not copied.
  DistributedOptimizer(DistributedOptimizer&& other) noexcept;
  DistributedOptimizer& operator=(DistributedOptimizer&& other) noexcept;
  /// Waits for gradients in flight. It cannot during an exception or between `begin_step` and
  /// `step`, and then leaves the transport unusable.
  ~DistributedOptimizer();

  /// Returns the optimizer that updates the weights, for instance to set its learning rate.
  Optimizer& inner();
  /// Returns the same for reading.
  const Optimizer& inner() const;
  /// Returns the strategy, with its defaults filled in.
  const Strategy& strategy() const;
  /// Returns the transport that the optimizer was built with.
  const std::shared_ptr<Transport>& transport() const;

  /// Returns whether the next step exchanges gradients. Until `distribute_after_samples` is
  /// reached it does not, and each rank is worker 0 of 1.
  bool distributed() const;
  /// Returns the number of workers in the next step, on all ranks together.
  int workers() const;
  /// Returns the workers whose gradients this rank computes in the next step.
  WorkerRange local_workers() const;
  /// Returns a buffer for a worker's gradients in the next step, in the exchange's type. Computing
  /// them there saves the copy that an asynchronous step must otherwise make.
  /// @param local_worker The worker's position in `local_workers()`, counted from 0.
  std::span<const Tensor> gradients(int local_worker);

  /// Averages the workers' gradients and updates the weights. A parameter for which no worker has a
  /// gradient is not touched. The gradients may be overwritten as soon as the call returns.
  /// @param local One batch for each of `local_workers()`. After `begin_step`, they must have the
  ///   tensors and the samples that were announced there.
  /// @return False, with nothing changed, if no worker on any rank has a sample.
  bool step(std::span<const WorkerBatch> local);
  /// Does the same for a rank that hosts one worker.
  /// @param gradients The sums over the worker's samples, one for each parameter.
  /// @param sums The worker's samples, loss and metric. By default it has one sample.
  bool step(std::span<const Tensor> gradients, const BatchSums& sums = {});
  /// Does the same for gradients in braces.
  bool step(std::initializer_list<Tensor> gradients, const BatchSums& sums = {}) {
    return step(std::span(gradients.begin(), gradients.size()), sums);
  }
  /// Computes the gradients of each local worker, and then takes a step.
  /// @param backward Is called once for each local worker, in order.
  /// @param left_alone Parameters that this step does not train. By default there are none.
  /// @return As for `step`.
  bool minimize(const Backward& backward, const std::vector<std::size_t>& left_alone = {});
  /// Applies the mean that the last asynchronous step has left. Call it after the last step.
  void finish();
  /// Returns the summary of the last step or `finish`. If an overflow check ran on a GPU and has
  /// not been read yet, this waits for the device, which no step does.
  const StepSummary& last() const;
  /// Returns the mean gradients that the last step applied, in the exchange's type, with `Tensor()`
  /// for each parameter that it left out. The next step overwrites them.
  std::span<const Tensor> mean_gradients() const;
  /// Returns the same means as the inner optimizer got them, rounded to the types of the weights.
  std::span<const Tensor> applied_gradients() const;

  /// Announces a step before its backward pass, so that gradients can travel while others are still
  /// being computed. `step` then ends it, with the same bits as without this call. Until then, no
  /// other collective may run on the transport. Either all ranks announce a step or none does.
  /// The gradients are taken to have the loss scale that is set now.
  /// @param local One batch for each of `local_workers()`, with its samples and the tensors that
  ///   its gradients will be written to. The loss and the metric are read only by `step`.
  void begin_step(std::span<const WorkerBatch> local);
  /// Hands over gradients of the announced step, which must stay unchanged until it ends. Any order
  /// is allowed, but buckets leave from the last parameter to the first. This does not wait.
  /// @param parameters The parameters whose gradients all local workers have now written.
  void gradients_ready(ParameterRange parameters);
  /// Does the same for one worker.
  /// @param local_worker The worker's position in `local_workers()`, counted from 0.
  /// @param parameters The parameters whose gradients it has now written.
  void gradients_ready(int local_worker, ParameterRange parameters);
  /// Moves gradients in flight along, without waiting. There is no background thread, so call it
  /// often while computing, after `begin_step` or in asynchronous mode.
  void progress();

  /// Turns the timing of phases on or off. While it is on, steps on a GPU wait for each kernel.
  /// @param on Whether later steps add to `phase_times()`. It is off at first.
  void time_phases(bool on);
  /// Returns the time of all steps that were timed.
  PhaseTimes phase_times() const;
  /// Returns the bytes of gradients that this rank has sent in all steps.
  std::int64_t bytes_sent() const;
  /// Returns the bytes of one sender's messages in all steps, which do not depend on the ranks.
  std::int64_t encoded_bytes() const;
  /// Returns the fraction of the exchange that was hidden behind compute: of the bytes that this
  /// rank has sent and received in all steps, those that travelled while the caller computed and
  /// that no step had to wait for. It is 0 if nothing was sent.
  double overlap_share() const;

  /// Waits for gradients in flight, and lists all that the next step depends on, the weights
  /// included. Neither this call nor the list's `commit` is collective.
  StateDict state();
  /// Waits for gradients in flight, and returns the counts. Together with the weights, the inner
  /// optimizer, the residuals of `exchange()` and `due_mean()`, they hold the same as `state()`.
  Position position();
  /// Sets the counts, after the caller has restored the rest. This is not collective.
  /// @param position What `position()` returned, on any number of ranks.
  void resume(const Position& position);
  /// Returns the all-reduce that has the codec and the residuals.
  AllReduce& exchange();
  /// Returns the paths that the inner optimizer and `exchange()` take on this rank.
  Choices choices() const;
  /// Returns the mean that the next asynchronous step applies, as one tensor for each parameter.
  /// The list is empty if the strategy is not asynchronous.
  std::span<const Tensor> due_mean();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fusedstep
