#pragma once

#include <fusedstep/comm/step/step_strategy.hpp>

namespace fusedstep::detail {

/// The usual data-parallel step: it all-reduces the gradients, and then every rank updates all
/// weights with their mean. After `begin_step`, each bucket leaves as soon as its gradients are
/// ready, as in PyTorch's DistributedDataParallel (Li et al., 2020).
class SynchronousStep final : public StepStrategy {
 public:
  static bool is_chosen(const Strategy& /*settings*/) { return true; }

  explicit SynchronousStep(StepContext& context) : context_(context), slot_(context.make_slot()) {}

  WorkerRange local_workers() const override { return context_.exchange.local_workers(); }
  GradientSlot& next_slot() override { return slot_; }

  bool begin_step(std::span<const WorkerBatch> local) override {
    if (!context_.exchange.can_overlap()) return false;
    const std::int64_t samples = context_.sum_samples(local);
    if (samples > 0) send(local, {.samples = samples, .incremental = true});
    early_samples_ = samples;
    return true;
  }

  void gradients_ready_from(std::size_t parameter) override {
    if (early_samples_ > 0) context_.exchange.release_from(parameter);
  }

  bool step(std::span<const WorkerBatch> local) override {
    context_.exchange.wait();
    const BatchSums sums =
        early_samples_ ? context_.sum_scores(local, *early_samples_) : context_.sum_batches(local);
    const bool was_sent = std::exchange(early_samples_, std::nullopt).has_value();
    if (!context_.record_step(sums)) return false;
    if (!was_sent) send(local, {.samples = sums.samples});
    context_.exchange.wait();
    context_.apply(slot_);
    return true;
  }

  void finish() override { context_.record_finish(); }

  const char* capture_obstacle(const StepCounters& /*counters*/) const override { return nullptr; }

 private:
  void send(std::span<const WorkerBatch> local, const SendOptions& options) {
    context_.exchange.start(slot_, local, context_.trained, options);
  }

  StepContext& context_;
  GradientSlot slot_;
  /// The samples of all workers, from when `begin_step` has added them up until the step ends.
  std::optional<std::int64_t> early_samples_;
};

}  // namespace fusedstep::detail
