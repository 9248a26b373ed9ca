#include <exception>
#include <utility>

#include <fusedstep/comm/distributed_optimizer.hpp>
#include <fusedstep/comm/optim/first_weights.hpp>
#include <fusedstep/comm/optim/gradient_rooms.hpp>
#include <fusedstep/comm/optim/mean_guard.hpp>
#include <fusedstep/comm/optim/phase_clock.hpp>
#include <fusedstep/comm/optim/replica_check.hpp>
#include <fusedstep/comm/optim/scale_history.hpp>
#include <fusedstep/comm/optim/settled.hpp>
#include <fusedstep/comm/optim/tally.hpp>
#include <fusedstep/comm/plan/spec.hpp>
#include <fusedstep/comm/run/exchange.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/region.hpp>

namespace fusedstep {

using Due = Position::Due;
using Call = detail::Intent::Call;

struct DistributedOptimizer::Parts {
  /// One step's gradients, from the workers to the update. Asynchronous steps use two in turns.
  struct Lane {
    detail::MeanRoom means;
    std::vector<detail::WorkerRoom> rooms;
  };

  Parts(Optimizer optimizer, const std::shared_ptr<Transport>& transport, const Strategy& asked)
      : inner(std::move(optimizer)),
        link(transport),
        strategy(detail::settled(asked, inner, transport.get())),
        coded(inner.executor(), transport, detail::sizes_of(inner.params()), strategy.exchange),
        tally(transport, strategy.exchange),
        replicas(inner, *transport),
        mean_guard(inner),
        clock(inner.executor()),
        scales(inner.executor(), inner.resident_scale()) {
    replicas.require_same({Call::build, position, false, wanted});
    coded.allow_undo(must_check_means(coded));
    const std::vector<std::int64_t> sizes = detail::sizes_of(inner.params());
    AllReduceOptions plain = detail::uncompressed(strategy.exchange);
    if (strategy.exact_steps > 0) exact.emplace(inner.executor(), transport, sizes, plain);
    if (strategy.distribute_after_samples > 0) {
      plain.workers = 1;
      plain.groups.clear();
      plain.deal.clear();
      alone.emplace(inner.executor(), single_process_transport(), sizes, plain);
      own_tally.emplace(single_process_transport(), plain);
    }
    for (int lane = 0; lane < (strategy.asynchronous ? 2 : 1); ++lane) {
      lanes.push_back({{inner.executor(), inner.params(), plain.type}, {}});
      for (int worker = 0; worker < std::max(coded.local_workers().count, 1); ++worker)
        lanes.back().rooms.emplace_back(inner.executor(), inner.params(), plain.type);
    }

    detail::broadcast_weights(inner, transport);
  }

  /// Ending with a call in flight would spoil the transport for others.
  ~Parts() {
    try {
      if (std::uncaught_exceptions() <= exceptions_at_start) land();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the transport remembers it
    }
  }
  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;

  bool distributed() const { return position.samples >= strategy.distribute_after_samples; }

  AllReduce& next_exchange() {
    if (!distributed()) return *alone;
    return position.exchanges < strategy.exact_steps ? *exact : coded;
  }

  void want_all_but(const std::vector<std::size_t>& left_out) {
    wanted.assign(inner.params().size(), true);
    for (const std::size_t tensor : left_out) {
      if (tensor >= wanted.size())
        detail::refuse("there is no parameter ", tensor, "; the optimizer has ", wanted.size());
      wanted[tensor] = false;
    }
  }

  void leave_out_frozen() {
    for (std::size_t i = 0; i < wanted.size(); ++i) wanted[i] = wanted[i] && !inner.is_frozen(i);
  }

  bool step(std::span<const WorkerBatch> local) {
    AllReduce& exchange = next_exchange();
    detail::require_valid_batches(local, exchange.local_workers(), inner, strategy.exchange.type);
    const bool lags = strategy.asynchronous && distributed();
    land();
    const bool is_alone = !distributed();
    BatchSums all = meet(Call::step, is_alone ? local.first(0) : local,
                         is_alone ? local.front().sums.samples : 0);
    if (is_alone) all = own_tally->add_up(local, wanted, 0).value();
    clear_last();
    if (all.samples == 0) return false;
    const auto samples = static_cast<double>(all.samples);
    last = {all.samples, all.loss / samples, all.metric / samples};

    const std::optional<ExchangeResult> earlier = std::exchange(due, {});
    send(exchange, local, lags);
    position.exchanges += distributed() ? 1 : 0;
    position.samples += all.samples;
    ++position.steps;
    if (lags) {
      std::swap(lanes.front(), lanes.back());
      apply(earlier, lanes.front(), scales.earlier());
      progress();
    } else {
      land();
      apply(std::exchange(due, {}), lanes.front(), scales.latest());
    }
    if (is_alone && distributed()) replicas.require_same_weights();
    return true;
  }

  /// Adds up the workers' sums over all ranks, and refuses to go on if the ranks would part.
  BatchSums meet(Call call, std::span<const WorkerBatch> local, std::int64_t lone_samples) {
    const detail::Intent intent{call, position, due.has_value(), wanted, lone_samples};
    std::optional<BatchSums> all;
    clock.charge(&PhaseTimes::wait, [&] {
      all = tally.add_up(local, wanted, replicas.fingerprint(intent));
      if (all) {
        replicas.note_agreement();
        return;
      }
      replicas.require_same(intent);
      // They agree after all: only some had changed the optimizer directly.
      all = tally.add_up(local, wanted, replicas.fingerprint(intent));
    });
    return all.value();
  }

  /// Whether the exchange must know if its means overflow in the update. The inner guard finds that
  /// out too, but only when the residuals have changed, and in asynchronous mode changed again.
  bool must_check_means(const AllReduce& exchange) const {
    const bool is_lossy = &exchange == &coded && codec_is_lossy;
    return strategy.exchange.guard && (is_lossy || !inner.step_options().guard) &&
           mean_guard.can_overflow();
  }

  void send(AllReduce& exchange, std::span<const WorkerBatch> local, bool lags) {
    Lane& lane = lanes.front();
    clock.charge(&PhaseTimes::encode, [&] {
      const detail::Region region(detail::regions::encode);
      contributions.clear();
      for (std::size_t i = 0; i < local.size(); ++i) {
        const std::int64_t samples = local[i].sums.samples;
        const auto given = samples > 0 ? local[i].gradients : std::span<const Tensor>();
        contributions.push_back({lane.rooms[i].admit(given, wanted, lags), samples});
      }
      scales.add(inner.resident_scale());
      coded.rescale_residuals_by({.new_scale = scales.latest(), .old_scale = scales.earlier()});
    });
    checks_means = must_check_means(exchange);
    exchange.allow_undo(checks_means);
    exchange.time_stages(clock.on);
    clock.charge(&PhaseTimes::wait,
                 [&] { exchange.start(contributions, lane.means.choose(wanted)); });
    in_flight = &exchange;
    if (!distributed()) return;
    bytes_sent += exchange.bytes_sent();
    encoded_bytes += exchange.encoded_bytes();
  }

  void progress() {
    if (in_flight != nullptr) clock.charge(&PhaseTimes::wait, [&] { in_flight->progress(); });
  }

  /// Ends the exchange in flight, whose outcome is then due.
  void land() {
    AllReduce* const exchange = std::exchange(in_flight, nullptr);
    if (exchange == nullptr) return;
    clock.charge(&PhaseTimes::wait, [&] { due = exchange->wait(); });
    clock.credit_codec(exchange->stage_times());
    if (due->skipped_by_host()) return;
    clock.charge(&PhaseTimes::encode, [&] {
      if (checks_means)
        due = exchange->implementation().undo_if_overflowed(mean_guard.use(scales.latest()));
      if (exchange != &coded) return;
      const detail::Region region(detail::regions::encode);
      coded.rescale_residuals_by({strategy.residual_decay, nullptr, nullptr, due->overflow()});
    });
  }

  /// `scale` is the loss scale that the lane's gradients were computed with.
  void apply(const std::optional<ExchangeResult>& exchanged, Lane& lane, const double* scale) {
    if (!exchanged) return;
    clock.charge(&PhaseTimes::update, [&] {
      const detail::Region region(detail::regions::update);
      last.overflowed = exchanged->skipped_by_host();
      if (last.overflowed) {
        inner.skip_step_at(scale);
        return;
      }
      const detail::OverflowFlag& overflow = exchanged->overflow();
      last.update = inner.step_unless(
          {overflow, scale}, lane.means.gradients({1, inner.resident_scale(), scale, overflow}));
      unread = exchanged;
    });
    if (inner.executor().on_host()) read_last();
  }

  void clear_last() {
    last = {};
    unread.reset();
  }

  /// Waits for the device, if its guard had the say.
  const StepSummary& read_last() {
    if (unread && unread->skipped()) {
      last.overflowed = true;
      last.update.reset();
    }
    unread.reset();
    return last;
  }

  Optimizer inner;
  std::shared_ptr<Transport> link;
  Strategy strategy;
  AllReduce coded;
  std::optional<AllReduce> exact, alone;
  detail::Tally tally;
  std::optional<detail::Tally> own_tally;
  detail::ReplicaCheck replicas;
  detail::MeanGuard mean_guard;
  bool codec_is_lossy = find_codec(strategy.exchange.codec).lossy;
  detail::PhaseClock clock;
  Position position;  ///< Its counts alone.
  detail::ScaleHistory scales;
  /// Of the exchange that has ended and is still to be applied.
  std::optional<ExchangeResult> due;
  std::vector<Lane> lanes;  ///< The first is the next step's.
  AllReduce* in_flight = nullptr;
  bool checks_means = false;  ///< Of the last exchange that was started.
  StepSummary last;
  std::optional<ExchangeResult> unread;  ///< What `last` has yet to take in.
  std::int64_t bytes_sent = 0, encoded_bytes = 0;
  int exceptions_at_start = std::uncaught_exceptions();
  // Kept, so that only the first step allocates them:
  std::vector<bool> wanted;
  std::vector<Contribution> contributions;
  std::vector<WorkerBatch> batches;
  std::vector<Tensor> offered;
};

DistributedOptimizer::DistributedOptimizer(Optimizer inner,
                                           const std::shared_ptr<Transport>& transport,
                                           const Strategy& strategy)
    : parts_(std::make_unique<Parts>(std::move(inner), transport, strategy)) {}

DistributedOptimizer::DistributedOptimizer(DistributedOptimizer&& other) noexcept = default;
DistributedOptimizer& DistributedOptimizer::operator=(DistributedOptimizer&& other) noexcept =
    default;
DistributedOptimizer::~DistributedOptimizer() = default;

Optimizer& DistributedOptimizer::inner() { return parts_->inner; }

const Optimizer& DistributedOptimizer::inner() const { return parts_->inner; }

const Strategy& DistributedOptimizer::strategy() const { return parts_->strategy; }

bool DistributedOptimizer::distributed() const { return parts_->distributed(); }

int DistributedOptimizer::workers() const {
  return distributed() ? parts_->strategy.exchange.workers : 1;
}

WorkerRange DistributedOptimizer::local_workers() const {
  return parts_->next_exchange().local_workers();
}

std::span<const Tensor> DistributedOptimizer::gradients(int local_worker) {
  if (local_worker < 0 || local_worker >= local_workers().count) {
    detail::refuse("there is no local worker ", local_worker, "; this rank hosts ",
                   local_workers().count);
  }
  return parts_->lanes.front().rooms[local_worker].tensors();
}

bool DistributedOptimizer::step(std::span<const WorkerBatch> local) {
  parts_->want_all_but({});
  parts_->leave_out_frozen();
  return parts_->step(local);
}

bool DistributedOptimizer::step(std::span<const Tensor> gradients, const BatchSums& sums) {
  const WorkerBatch only{gradients, sums};
  return step({&only, 1});
}

bool DistributedOptimizer::minimize(const Backward& backward,
                                    const std::vector<std::size_t>& left_alone) {
  Parts& parts = *parts_;
  parts.want_all_but(left_alone);
  parts.leave_out_frozen();
  parts.batches.clear();
  const WorkerRange local = local_workers();
  for (int i = 0; i < local.count; ++i) {
    const std::span<const Tensor> room = gradients(i);
    parts.offered.assign(room.size(), Tensor());
    for (std::size_t tensor = 0; tensor < room.size(); ++tensor) {
      if (parts.wanted[tensor]) parts.offered[tensor] = room[tensor];
    }
    parts.clock.charge(&PhaseTimes::compute, [&] {
      const detail::Region region(detail::regions::compute);
      parts.batches.push_back({room, backward(local.first + i, parts.offered)});
    });
    parts.progress();
  }
  return parts.step(parts.batches);
}

const std::shared_ptr<Transport>& DistributedOptimizer::transport() const { return parts_->link; }

void DistributedOptimizer::progress() { parts_->progress(); }

void DistributedOptimizer::finish() {
  Parts& parts = *parts_;
  parts.land();
  parts.want_all_but({});
  parts.leave_out_frozen();
  parts.meet(Call::finish, {}, 0);
  if (!distributed()) parts.replicas.require_same_weights();
  parts.clear_last();
  parts.apply(std::exchange(parts.due, {}), parts.lanes.back(), parts.scales.latest());
}

const StepSummary& DistributedOptimizer::last() const { return parts_->read_last(); }

void DistributedOptimizer::time_phases(bool on) {
  parts_->land();  // Its stages are timed as they were when it started.
  parts_->clock.on = on;
}

PhaseTimes DistributedOptimizer::phase_times() const { return parts_->clock.times; }

std::int64_t DistributedOptimizer::bytes_sent() const { return parts_->bytes_sent; }

std::int64_t DistributedOptimizer::encoded_bytes() const { return parts_->encoded_bytes; }

Position DistributedOptimizer::position() {
  parts_->land();
  Position position = parts_->position;
  position.grad_scale = parts_->scales.read_latest();
  if (parts_->due) position.due = parts_->due->skipped() ? Due::overflow : Due::mean;
  const std::span<const Tensor> chosen = parts_->lanes.back().means.chosen();
  for (std::size_t i = 0; position.due == Due::mean && i < chosen.size(); ++i) {
    if (chosen[i].absent()) position.left_out.push_back(i);
  }
  return position;
}

void DistributedOptimizer::resume(const Position& position) {
  Parts& parts = *parts_;
  detail::require_valid_position(position, parts.strategy);
  if (parts.in_flight != nullptr)
    detail::refuse("gradients still travel; ask for the position, or finish, before resuming");
  parts.want_all_but(position.left_out);
  if (position.due == Due::mean) parts.lanes.back().means.choose(parts.wanted);
  parts.position = {position.steps, position.samples, position.exchanges};
  parts.scales.set_latest(position.grad_scale);
  parts.due.reset();
  if (position.due != Due::nothing) parts.due.emplace(position.due == Due::overflow);
}

AllReduce& DistributedOptimizer::exchange() { return parts_->coded; }

std::span<const Tensor> DistributedOptimizer::due_mean() {
  if (!parts_->strategy.asynchronous) return {};
  return parts_->lanes.back().means.tensors();
}

}  // namespace fusedstep
