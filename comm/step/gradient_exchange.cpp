#include <algorithm>
#include <numeric>
#include <utility>

#include <fusedstep/comm/run/exchange.hpp>
#include <fusedstep/comm/step/gradient_exchange.hpp>
#include <fusedstep/kernels/core/region.hpp>

namespace fusedstep::detail {
namespace {

/// A guarded exchange that starts early must first copy its residuals, since a later gradient may
/// overflow. That copy takes about as long as encoding. It does not pay in shared memory, where the
/// ranks' own CPUs move every byte, nor if most values are in the first parameter, which is ready
/// last.
bool is_worth_overlapping(Transport& transport, const AllReduceOptions& options,
                          const std::vector<std::int64_t>& sizes) {
  const bool copies_residuals =
      options.guard && options.residuals && find_codec(options.codec).lossy;
  const bool has_network =
      std::ranges::min(gather(transport, int{transport.uses_shared_memory()})) == 0;
  const bool most_can_leave_early =
      !sizes.empty() && 2 * sizes.front() <= std::reduce(sizes.begin(), sizes.end());
  return !copies_residuals || (has_network && most_can_leave_early);
}

}  // namespace

AllReduce all_reduce_for(const Optimizer& inner, const std::shared_ptr<Transport>& transport,
                         const AllReduceOptions& options) {
  return {inner.executor(), transport, inner.parameters(), options};
}

GradientExchange::GradientExchange(const Optimizer& inner,
                                   const std::shared_ptr<Transport>& transport,
                                   const Strategy& settings, PhaseClock& clock)
    : inner_(inner),
      settings_(settings),
      clock_(clock),
      compressed_(all_reduce_for(inner, transport, settings.exchange)),
      is_lossy_(find_codec(settings.exchange.codec).lossy),
      has_peers_(transport->size() > 1),
      codec_may_overlap_(
          is_worth_overlapping(*transport, settings.exchange, sizes_of(inner.params()))),
      mean_guard_(inner),
      loss_scales_(inner.executor(), inner.resident_scale()) {
  compressed_.allow_undo(must_check_means(compressed_));
}

bool GradientExchange::guards_means(const AllReduce& all_reduce) const {
  const bool has_residuals = &all_reduce == &compressed_ && is_lossy_;
  return settings_.exchange.guard && (has_residuals || !inner_.step_options().guard);
}

bool GradientExchange::must_check_means(const AllReduce& all_reduce) const {
  return guards_means(all_reduce) && mean_guard_.can_overflow();
}

bool GradientExchange::relies_on_safe_scale() const {
  return guards_means(compressed_) && !mean_guard_.can_overflow() &&
         !inner_.step_options().clip_norm;
}

void GradientExchange::start(GradientSlot& slot, std::span<const WorkerBatch> local,
                             const std::vector<bool>& trained, const SendOptions& options) {
  AllReduce& all_reduce =
      options.local_all_reduce != nullptr ? *options.local_all_reduce : *all_reduce_;
  clock_.charge(&PhaseTimes::encode, [&] {
    const Region region(regions::encode);
    contributions_.clear();
    for (std::size_t i = 0; i < local.size(); ++i) {
      const std::int64_t samples = local[i].sums.samples;
      const auto given = samples > 0 ? local[i].gradients : std::span<const Tensor>();
      WorkerGradients& worker = slot.workers[i];
      contributions_.push_back({worker.bind(given, trained, options.copies_gradients), samples});
      if (!options.incremental) worker.copy_in(0, trained.size());
    }
    loss_scales_.add(step_scale_);
    slot.loss_scale = loss_scales_.latest();
    compressed_.rescale_residuals_by(
        {.new_scale = loss_scales_.latest(), .old_scale = loss_scales_.earlier()});
  });

  const bool checks_means = must_check_means(all_reduce);
  all_reduce.allow_undo(checks_means);
  all_reduce.time_stages(clock_.is_on());
  clock_.charge(&PhaseTimes::wait, [&] {
    const bool runs_beside_caller = options.incremental || options.copies_gradients;
    all_reduce.implementation().enter(contributions_, slot.means.select(trained),
                                      runs_beside_caller ? Awaited::later : Awaited::at_once,
                                      AgreedCall{options.samples, options.incremental});
    all_reduce.progress();
  });
  call_ = {.all_reduce = &all_reduce,
           .slot = &slot,
           .first_released = options.incremental ? trained.size() : 0,
           .checks_means = checks_means,
           .is_captured = is_capturing(inner_.executor())};
  if (options.local_all_reduce != nullptr || call_.is_captured) return;
  traffic_.sent += all_reduce.bytes_sent();
  traffic_.encoded += all_reduce.encoded_bytes();
}

void GradientExchange::release_from(std::size_t first) {
  if (first >= call_.first_released) return;
  clock_.charge(&PhaseTimes::encode, [&] {
    const Region region(regions::encode);
    for (std::size_t i = 0; i < contributions_.size(); ++i)
      call_.slot->workers[i].copy_in(first, call_.first_released);
  });
  call_.first_released = first;
  call_.all_reduce->implementation().pipeline().release_from(first);
}

void GradientExchange::progress() {
  if (!in_flight()) return;
  clock_.charge(&PhaseTimes::wait, [&] {
    call_.all_reduce->implementation().pipeline().poll_after_compute();
    call_.all_reduce->progress();
  });
}

void GradientExchange::wait() {
  if (!in_flight()) return;
  release_from(0);
  const Call call = std::exchange(call_, {});
  Exchange& running = call.all_reduce->implementation();
  ExchangeResult result(false);
  clock_.charge(&PhaseTimes::wait, [&] { result = call.all_reduce->wait(); });
  clock_.move_codec_time(call.all_reduce->stage_times());

  if (!result.skipped_by_host()) {
    if (!call.is_captured) {
      traffic_.transferred += running.pipeline().transferred_bytes();
      traffic_.hidden += running.pipeline().hidden_bytes();
    }
    clock_.charge(&PhaseTimes::encode, [&] {
      if (call.checks_means)
        result = running.undo_if_overflowed(mean_guard_.use(call.slot->loss_scale));
      if (call.all_reduce != &compressed_) return;
      const Region region(regions::encode);
      compressed_.rescale_residuals_by(
          {.constant = settings_.residual_decay, .overflow = result.overflow()});
    });
  }
  call.slot->result = std::move(result);
}

}  // namespace fusedstep::detail
