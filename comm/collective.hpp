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
#include <fusedstep/kernels/core/overflow_flag.hpp>
#include <fusedstep/kernels/core/parameter_info.hpp>
#include <fusedstep/kernels/optim/step_result.hpp>

namespace fusedstep {

/// One worker's part in one exchange.
struct Contribution {
  /// One for each tensor: the sum over this worker's samples. `Tensor()` stands for zeros.
  std::span<const Tensor> gradients = {};
  /// With no samples, the gradients are taken as zeros and may be left empty.
  std::int64_t samples = 1;
};

class ExchangeResult {
 public:
  explicit ExchangeResult(bool skipped) : skipped_(skipped) {}
  /// Of a call whose guard decides on the device.
  ExchangeResult(StepResult vote, const detail::OverflowFlag& overflow)
      : vote_(std::move(vote)), overflow_(overflow) {}

  /// Whether the call has no result, because the guard found a value out of range, or because a
  /// mean or a guarded sum had no samples. Residuals are then as they were. So are the results,
  /// unless a value overflowed the codec `f16` on its way. The same on all ranks. With a guard,
  /// reading it waits for the device.
  bool skipped() const { return vote_ ? vote_->skipped() : skipped_; }

  /// For a step that must not wait: what the host knows already, and what only kernels can read.
  bool skipped_by_host() const { return skipped_; }
  const detail::OverflowFlag& overflow() const { return overflow_; }

 private:
  bool skipped_ = false;
  std::optional<StepResult> vote_;
  detail::OverflowFlag overflow_;
};

/// The seconds that this rank spent in each stage of a call.
struct StageTimes {
  double encode = 0, reduce = 0, decode = 0;
  double transport = 0;  ///< Moving bytes, and waiting for them.

  double codec() const { return encode + reduce + decode; }
};

namespace detail {
struct ExchangeSpec;
}

/// What all collectives have. Each works on a fixed list of tensors, through a codec.
///
/// Building one is collective: ranks that disagree on sizes or options all throw
/// `std::invalid_argument`. So is each call, either `run`, or `start` and then `wait`, between
/// which its tensors must be left alone. All ranks must make the calls on one transport in one
/// order, in which they then run. A bad tensor throws on its own rank only.
class Collective {
 public:
  /// Does the work that needs no waiting, and returns whether the call that was started has ended.
  bool progress();
  /// Ends the call that was started. On a GPU, its results are ready in the executor's order.
  ExchangeResult wait();

  /// A copy of this rank's residuals. Not collective.
  Residuals save_residuals() const;
  /// Takes what this rank needs from what was saved. Its own is enough if the ranks, devices,
  /// threads and buckets are as they were; otherwise give those of all ranks. Not collective.
  void load_residuals(std::span<const Residuals> saved);
  void load_residuals(const Residuals& saved) { load_residuals({&saved, 1}); }
  /// For saving and loading without a copy: this rank's residuals, and `Residuals::calls`.
  std::vector<LiveResiduals> list_residuals() const;
  std::uint64_t completed_calls() const;
  void set_completed_calls(std::uint64_t calls);
  /// Multiplies this rank's residuals by `factor`. When the loss scale changes, every rank calls it
  /// with the new scale over the old.
  void rescale_residuals(double factor);
  /// The same by a factor that kernels work out.
  void rescale_residuals_by(const detail::Factor& factor);
  /// The first residual of a local worker, laid out like an `Arena` of the tensors; with groups,
  /// the parts of a local group's that this rank encodes. Empty if none is kept.
  Tensor worker_residual(int local_worker) const;
  /// The second residuals of the blocks that this rank owns.
  Tensor owner_residual() const;
  /// How many workers, or groups, this rank encodes for.
  int local_senders() const;

  /// What this rank sends to others in one call.
  std::int64_t bytes_sent() const;
  /// One sender's whole message, encoded.
  std::int64_t encoded_bytes() const;
  /// What this rank holds to stage messages.
  std::int64_t buffer_bytes() const;

  /// While this is on, calls are timed. On a GPU they then wait for each kernel.
  void time_stages(bool on);
  /// Of the last call that was timed.
  StageTimes stage_times() const;

  /// For the library's own classes.
  detail::Exchange& implementation() { return *exchange_; }

 protected:
  Collective(const Executor& executor, std::shared_ptr<Transport> transport,
             detail::ExchangeSpec spec);
  Collective(Collective&& other) noexcept = default;
  Collective& operator=(Collective&& other) noexcept = default;
  ~Collective() = default;

  /// Enters a call, which `progress` and `wait` carry out.
  void enter(std::span<const Contribution> local, std::span<const Tensor> results);
  WorkerRange hosted_workers() const;

 private:
  struct Release {
    void operator()(detail::Exchange* exchange) const;
  };

  std::unique_ptr<detail::Exchange, Release> exchange_;
};

}  // namespace fusedstep
