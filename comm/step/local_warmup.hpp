#pragma once

#include <fusedstep/comm/plan/spec.hpp>
#include <fusedstep/comm/step/step_strategy.hpp>

namespace fusedstep::detail {

/// Lets every rank train on the whole batch by itself until `distribute_after_samples` samples have
/// been seen, as CNTK's warm start does. No gradient is sent, so the ranks must compute the same
/// ones, and their weights are compared when the warm-up ends.
class LocalWarmup final : public StrategyWrapper {
 public:
  static bool is_chosen(const Strategy& settings) { return settings.distribute_after_samples > 0; }

  LocalWarmup(StepContext& context, std::unique_ptr<StepStrategy> wrapped)
      : StrategyWrapper(std::move(wrapped)),
        context_(context),
        own_mean_(all_reduce_for(context.inner, single_process_transport(), one_worker(context))),
        own_stats_(single_process_transport(), one_worker(context)) {}

  WorkerRange local_workers() const override {
    return context_.distributed() ? StrategyWrapper::local_workers() : own_mean_.local_workers();
  }

  bool begin_step(std::span<const WorkerBatch> local) override {
    return context_.distributed() && StrategyWrapper::begin_step(local);
  }

  bool step(std::span<const WorkerBatch> local) override {
    if (context_.distributed()) return StrategyWrapper::step(local);
    context_.compare_ranks(local.front().sums.samples);
    const BatchSums sums = own_stats_.sum(local, context_.trained, StepStats::all, 0).value();
    if (!context_.record_step(sums)) return false;
    // An all-reduce of one worker divides by the samples and checks the range as any other does.
    context_.exchange.start(next_slot(), local, context_.trained,
                            {.samples = sums.samples, .local_all_reduce = &own_mean_});
    context_.exchange.wait();
    context_.apply(next_slot());
    if (context_.distributed()) context_.replicas.require_same_weights();
    return true;
  }

  void finish() override {
    StrategyWrapper::finish();
    if (!context_.distributed()) context_.replicas.require_same_weights();
  }

  const char* capture_obstacle(const StepCounters& counters) const override {
    return counters.samples < context_.settings.distribute_after_samples
               ? "a step before distribute_after_samples is reached"
               : wrapped_strategy().capture_obstacle(counters);
  }

 private:
  static AllReduceOptions one_worker(const StepContext& context) {
    AllReduceOptions options = uncompressed(context.settings.exchange);
    options.workers = 1;
    options.groups.clear();
    options.deal.clear();
    return options;
  }

  StepContext& context_;
  AllReduce own_mean_;
  StepStatsReducer own_stats_;
};

}  // namespace fusedstep::detail
