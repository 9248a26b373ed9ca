#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <fusedstep/comm/options.hpp>
#include <fusedstep/comm/residuals.hpp>
#include <fusedstep/comm/transport.hpp>
#include <fusedstep/comm/workers.hpp>
#include <fusedstep/kernels/core/choices.hpp>
#include <fusedstep/kernels/core/parameter_info.hpp>
#include <fusedstep/kernels/core/verdict.hpp>
#include <fusedstep/kernels/optim/step_result.hpp>

namespace fusedstep {

/// What one worker gives to one call of a sum.
struct Contribution {
  /// The gradient of each tensor, summed over this worker's samples. `Tensor()` stands for zeros.
  std::span<const Tensor> gradients = {};
  /// The number of those samples. If it is 0, the gradients count as zeros, and may be left empty.
  std::int64_t samples = 1;
};

/// The outcome of one call of a collective.
class ExchangeResult {
 public:
  /// Makes the result of a call for which the host knows whether it was `skipped`.
  explicit ExchangeResult(bool skipped) : skipped_(skipped) {}
  /// Makes the result of a call whose guard decides on the device.
  /// @param device_result Lets the host read the decision.
  /// @param overflow Lets kernels read it.
  ExchangeResult(StepResult device_result, const detail::OverflowFlag& overflow)
      : device_result_(std::move(device_result)), overflow_(overflow) {}

  /// @return Whether the call has no result, because the guard found a value out of range, or
  ///   because a mean or a guarded sum had no samples. The answer is the same on all ranks. A
  ///   skipped call leaves the residuals as they were, and the results too, unless a sum overflowed
  ///   `f16`, as the codec or as a result's type. With a guard, this waits for the device.
  bool skipped() const { return device_result_ ? device_result_->skipped() : skipped_; }

  /// @return Whether the host knows already that the call was skipped. This does not wait.
  bool skipped_by_host() const { return skipped_; }
  /// @return The flag from which a later kernel can read the device's decision.
  const detail::OverflowFlag& overflow() const { return overflow_; }

 private:
  bool skipped_ = false;
  std::optional<StepResult> device_result_;
  detail::OverflowFlag overflow_;
};

/// The seconds that this rank spent in each stage of a call.
struct StageTimes {
  /// The time in the kernels that encode gradients, that add and encode again, and that decode
  /// results.
  double encode = 0, reduce = 0, decode = 0;
  /// The time spent moving bytes and waiting for them.
  double transport = 0;

  /// @return The time in all kernels.
  double codec() const { return encode + reduce + decode; }
};

namespace detail {
struct ExchangeSpec;

/// Deletes an exchange, or abandons it if a call is in flight.
struct ReleaseExchange {
  void operator()(Exchange* exchange) const;
};
}  // namespace detail

/// The base of all collectives. Each works on a fixed list of tensors, through a codec.
///
/// Building a collective is itself collective: ranks that disagree on the tensors or the options
/// all throw `std::invalid_argument`. Each call is collective too. It is either `run`, or `start`
/// and then `wait`, between which its tensors must be left alone. All ranks must make the calls on
/// one transport in the same order. A bad tensor throws on its own rank only.
///
/// The residuals are the state of error feedback: what a lossy codec has lost is added to the next
/// call's values. Each sender has a first residual. An owner that encodes a sum has a second one.
/// The functions for residuals are not collective.
class Collective {
 public:
  /// Does the work of a started call that needs no waiting.
  /// @return Whether the call has ended.
  bool progress();
  /// Blocks until the started call has ended. On a GPU, its results are then ready in the order of
  /// the executor's stream.
  /// @return Whether the call was skipped.
  /// @throws std::runtime_error if the transport fails or times out.
  ExchangeResult wait();

  /// @return A copy of this rank's residuals in host memory, keyed by each parameter's index and by
  ///   offsets in its whole tensor.
  Residuals save_residuals() const;
  /// Restores this rank's residuals.
  /// @param saved What ranks have saved for the same parameters, however those were sliced. This
  ///   rank's own is enough if the ranks, devices, threads, slices and buckets are as they were.
  ///   Otherwise give what all ranks saved.
  /// @throws std::invalid_argument if a part is missing or the settings differ. Nothing changes
  ///   then.
  void load_residuals(std::span<const Residuals> saved);
  /// Restores the residuals from what one rank has `saved`.
  void load_residuals(const Residuals& saved) { load_residuals({&saved, 1}); }
  /// @return This rank's residuals without a copy, keyed by each tensor's position in the
  ///   collective's list and by offsets in that tensor.
  std::vector<LiveResiduals> list_residuals() const;
  /// @return The number of calls that were not skipped, which selects the random numbers of
  ///   stochastic rounding. This waits for the device.
  std::uint64_t completed_calls() const;
  /// Sets that number to `calls`, to resume a run whose residuals were written through
  /// `list_residuals`.
  void set_completed_calls(std::uint64_t calls);
  /// Multiplies this rank's residuals. When the loss scale changes, every rank calls this.
  /// @param factor The new scale over the old, from 1e-30 to 1e30.
  void rescale_residuals(double factor);
  /// Does the same with a `factor` that kernels compute, so that the host need not wait for it.
  void rescale_residuals_by(const detail::ScaleFactor& factor);
  /// @param local_worker A number below `local_senders()`.
  /// @return That sender's first residual, laid out like an `Arena` of the tensors. For a group, it
  ///   has only the parts that this rank encodes. It is empty if no residuals are kept.
  Tensor worker_residual(int local_worker) const;
  /// @return The second residuals of the blocks that this rank owns.
  Tensor owner_residual() const;
  /// @return The number of workers, or of groups, whose values this rank encodes.
  int local_senders() const;

  /// @return The bytes that this rank sends to other ranks in one call.
  std::int64_t bytes_sent() const;
  /// @return The bytes of one sender's whole message, encoded.
  std::int64_t encoded_bytes() const;
  /// @return The bytes of this rank's buffers for messages.
  std::int64_t buffer_bytes() const;
  /// @return The paths that this rank's messages and kernels take, whether measured or forced.
  Choices choices() const;

  /// Turns the timing of calls on or off.
  /// @param on While this is true, a call on a GPU waits for each kernel.
  void time_stages(bool on);
  /// @return The times of the last call that was timed.
  StageTimes stage_times() const;

  /// @return The object that runs the calls, for the library's own classes.
  detail::Exchange& implementation() { return *exchange_; }

 protected:
  Collective(const Executor& executor, std::shared_ptr<Transport> transport,
             detail::ExchangeSpec spec);
  Collective(Collective&& other) noexcept = default;
  Collective& operator=(Collective&& other) noexcept = default;
  ~Collective() = default;

  /// Makes a whole call.
  ExchangeResult run_call(std::span<const Contribution> local, std::span<const Tensor> results);
  /// Starts a call, which `progress` and `wait` carry out.
  void start_call(std::span<const Contribution> local, std::span<const Tensor> results);
  WorkerRange hosted_workers() const;

 private:
  std::unique_ptr<detail::Exchange, detail::ReleaseExchange> exchange_;
};

}  // namespace fusedstep
