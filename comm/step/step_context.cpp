#include <algorithm>
#include <utility>

#include <fusedstep/comm/step/step_context.hpp>
#include <fusedstep/comm/step/validation.hpp>
#include <fusedstep/kernels/core/region.hpp>

namespace fusedstep::detail {

StepContext::StepContext(Optimizer optimizer, const std::shared_ptr<Transport>& ranks,
                         const Strategy& asked)
    : inner(std::move(optimizer)),
      transport(ranks),
      settings(validated(asked, inner, ranks.get())),
      captured(inner.executor()),
      clock(inner.executor()),
      exchange(inner, transport, settings, clock),
      replicas(inner, *transport, counters, captured, trained),
      stats_(transport, settings.exchange) {
  replicas.require_same({NextCall::Kind::build});
}

GradientSlot StepContext::make_slot() const {
  // A rank that hosts no worker still computes gradients during a local warm-up.
  return {inner.executor(), inner.params(), settings.exchange.type,
          std::max(exchange.local_workers().count, 1)};
}

BatchSums StepContext::sum_batches(std::span<const WorkerBatch> local, bool has_pending_mean) {
  return sum(local, StepStats::all,
             {.kind = NextCall::Kind::step, .has_pending_mean = has_pending_mean});
}

std::int64_t StepContext::sum_samples(std::span<const WorkerBatch> local) {
  return sum(local, StepStats::samples, {NextCall::Kind::begin_step}).samples;
}

BatchSums StepContext::sum_scores(std::span<const WorkerBatch> local, std::int64_t samples) {
  BatchSums sums = sum(local, StepStats::scores, {NextCall::Kind::step});
  sums.samples = samples;
  return sums;
}

void StepContext::compare_ranks(std::int64_t own_samples) {
  sum({}, StepStats::all, {.kind = NextCall::Kind::step, .own_samples = own_samples});
}

BatchSums StepContext::sum(std::span<const WorkerBatch> local, StepStats wanted,
                           const NextCall& call) {
  std::optional<BatchSums> sums;
  clock.charge(&PhaseTimes::wait, [&] {
    sums = stats_.sum(local, trained, wanted, replicas.fingerprint(call));
    if (sums) {
      replicas.note_agreement();
      return;
    }
    replicas.require_same(call);
    // The ranks agree after all. Only some of them had added the device's counters to their
    // fingerprint, because only they had changed the inner optimizer directly.
    sums = stats_.sum(local, trained, wanted, replicas.fingerprint(call));
  });
  return sums.value();
}

void StepContext::begin_outcome(std::int64_t samples) {
  if (is_capturing(inner.executor())) {
    present_ = &captured.add(samples);
    if (exchange.relies_on_safe_scale()) inner.forbid_scales_below(MeanGuard::least_safe_scale);
    return;
  }
  captured.note_plain_step();
  plain_ = {};
  present_ = &plain_;
}

bool StepContext::record_step(const BatchSums& sums) {
  begin_outcome(sums.samples);
  if (sums.samples == 0) return false;
  const auto samples = static_cast<double>(sums.samples);
  present_->summary = {
      .samples = sums.samples, .loss = sums.loss / samples, .metric = sums.metric / samples};
  if (present_ != &plain_) return true;
  counters.exchanges += distributed() ? 1 : 0;
  counters.samples += sums.samples;
  ++counters.steps;
  return true;
}

void StepContext::record_finish(bool has_pending_mean) {
  sum({}, StepStats::all, {.kind = NextCall::Kind::finish, .has_pending_mean = has_pending_mean});
  begin_outcome(0);
}

void StepContext::apply(GradientSlot& slot) {
  const std::optional<ExchangeResult> result = std::exchange(slot.result, std::nullopt);
  if (!result) return;
  last_means_ = &slot.means;
  clock.charge(&PhaseTimes::update, [&] {
    const Region region(regions::update);
    present_->summary.overflowed = result->skipped_by_host();
    if (present_->summary.overflowed) {
      inner.skip_step_at(slot.loss_scale);
      return;
    }
    // The loss scale may have moved since these gradients were computed.
    slot.means.rescale_and_round({.new_scale = inner.resident_scale(),
                                  .old_scale = slot.loss_scale,
                                  .overflow = result->overflow()});
    present_->summary.update =
        inner.step_unless({result->overflow(), slot.loss_scale}, slot.means.gradients());
    present_->unread_result = result;
  });
  if (inner.executor().on_host()) last_summary();
}

const StepSummary& StepContext::last_summary() {
  const StepOutcome* const last_replay = captured.read_last();
  if (last_replay != nullptr) replayed_ = *last_replay;
  StepOutcome& last = last_replay != nullptr ? replayed_ : plain_;
  last.read();
  return last.summary;
}

}  // namespace fusedstep::detail
