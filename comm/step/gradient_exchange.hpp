#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <fusedstep/comm/distributed_optimizer.hpp>
#include <fusedstep/comm/step/gradient_slot.hpp>
#include <fusedstep/comm/step/mean_guard.hpp>
#include <fusedstep/comm/step/phase_clock.hpp>
#include <fusedstep/comm/step/scale_history.hpp>

namespace fusedstep::detail {

/// Builds an all-reduce over the parameters of an optimizer. This is collective.
AllReduce all_reduce_for(const Optimizer& inner, const std::shared_ptr<Transport>& transport,
                         const AllReduceOptions& options);

/// Says how one step's gradients are sent.
struct SendOptions {
  /// The samples of all workers, which the ranks have already added up.
  std::int64_t samples = 1;
  /// Whether the gradients are copied into the slot first, so that the caller may overwrite them.
  bool copies_gradients = false;
  /// Whether the gradients are still being computed, and will be given to `release_from`.
  bool incremental = false;
  /// If given, this all-reduce within the rank is used, and nothing is counted as sent.
  AllReduce* local_all_reduce = nullptr;
};

/// The traffic of all exchanges so far, in bytes. It leaves out those that were captured in graphs.
struct ExchangeTraffic {
  std::int64_t sent = 0;         ///< What this rank has sent.
  std::int64_t encoded = 0;      ///< The size of one sender's messages.
  std::int64_t transferred = 0;  ///< What this rank has sent and received.
  std::int64_t hidden = 0;       ///< The part of that which travelled while the caller computed.
};

/// Turns the workers' gradients into their mean, one exchange at a time. It also looks after the
/// residuals of error feedback: they follow the loss scale, decay, and are put back when a step
/// overflows.
class GradientExchange {
 public:
  /// Building it is collective. The optimizer, the settings and the clock must outlive it.
  GradientExchange(const Optimizer& inner, const std::shared_ptr<Transport>& transport,
                   const Strategy& settings, PhaseClock& clock);
  GradientExchange(const GradientExchange&) = delete;
  GradientExchange& operator=(const GradientExchange&) = delete;

  /// Returns the all-reduce that has the codec and the residuals.
  AllReduce& compressed() { return compressed_; }
  /// Has the next step use `compressed()`, and the loss scale that is set when it starts to send.
  void prepare_step() {
    all_reduce_ = &compressed_;
    step_scale_ = inner_.resident_scale();
  }
  /// Has the present step keep the loss scale that is set now, whenever it starts to send.
  void fix_loss_scale() { step_scale_ = loss_scales_.set_aside(inner_.resident_scale()); }
  /// Has the present step use this all-reduce, which must be over the same workers.
  void send_through(AllReduce& all_reduce) { all_reduce_ = &all_reduce; }
  WorkerRange local_workers() const { return compressed_.local_workers(); }
  /// Whether the present step should send gradients before all are ready. All ranks find the same.
  bool can_overlap() const {
    return has_peers_ && (all_reduce_ != &compressed_ || codec_may_overlap_);
  }

  /// Starts to exchange the gradients of the parameters that are `trained`. When the exchange has
  /// ended, the slot holds their means and its result.
  void start(GradientSlot& slot, std::span<const WorkerBatch> local,
             const std::vector<bool>& trained, const SendOptions& options);
  /// Lets an incremental exchange send the gradients of parameter `first` and of all later ones.
  void release_from(std::size_t first);
  /// Does the work that needs no waiting. The caller is taken to have computed since the last call.
  void progress();
  /// Ends the exchange in flight, if there is one. All its gradients must have been written.
  void wait();
  bool in_flight() const { return call_.all_reduce != nullptr; }

  /// Whether a step leaves out the check of its means only because the loss scale is not tiny.
  bool relies_on_safe_scale() const;

  /// Returns the loss scales of the last exchanges. The residuals are at the latest one.
  ScaleHistory& loss_scales() { return loss_scales_; }
  const ExchangeTraffic& traffic() const { return traffic_; }

 private:
  /// The exchange in flight.
  struct Call {
    AllReduce* all_reduce = nullptr;
    GradientSlot* slot = nullptr;
    std::size_t first_released = 0;  ///< Gradients from this parameter on may be read.
    bool checks_means = false, is_captured = false;
  };

  /// Whether an exchange must find out if its means overflow in the update. The inner optimizer's
  /// guard finds that out too, but only after the residuals have changed.
  bool must_check_means(const AllReduce& all_reduce) const;
  /// Whether it would have to, if the weights' types and the loss scale allowed such an overflow.
  bool guards_means(const AllReduce& all_reduce) const;

  const Optimizer& inner_;
  const Strategy& settings_;
  PhaseClock& clock_;
  AllReduce compressed_;
  AllReduce* all_reduce_ = &compressed_;
  bool is_lossy_;
  bool has_peers_;
  bool codec_may_overlap_;
  MeanGuard mean_guard_;
  ScaleHistory loss_scales_;
  const double* step_scale_ = nullptr;  ///< The loss scale of the present step's gradients.
  Call call_;
  ExchangeTraffic traffic_;
  std::vector<Contribution> contributions_;  ///< Kept, so that only the first step allocates it.
};

}  // namespace fusedstep::detail
