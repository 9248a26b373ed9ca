#pragma once

#include <array>

#include <fusedstep/comm/step/step_strategy.hpp>

namespace fusedstep::detail {

/// The asynchronous mode: step t starts the all-reduce of its own gradients, and updates the
/// weights with the mean of step t - 1. The exchange thus overlaps all of the next step's compute,
/// and every gradient is stale by exactly one step, as in Pipe-SGD (Li et al., 2018).
class StaleStep final : public StepStrategy {
 public:
  static bool is_chosen(const Strategy& settings) { return settings.asynchronous; }

  explicit StaleStep(StepContext& context)
      : context_(context), slots_{context.make_slot(), context.make_slot()} {}

  WorkerRange local_workers() const override { return context_.exchange.local_workers(); }
  GradientSlot& next_slot() override { return slots_[next_]; }
  GradientSlot* waiting_slot() override { return &slots_[1 - next_]; }

  bool step(std::span<const WorkerBatch> local) override {
    GradientSlot& previous = *waiting_slot();
    context_.exchange.wait();
    const BatchSums sums = context_.sum_batches(local, previous.is_pending());
    if (!context_.record_step(sums)) return false;
    // The caller may overwrite its gradients as soon as this call returns, so they are copied.
    context_.exchange.start(next_slot(), local, context_.trained,
                            {.samples = sums.samples, .copies_gradients = true});
    next_ = 1 - next_;
    context_.apply(previous);
    context_.exchange.progress();
    return true;
  }

  void finish() override {
    context_.exchange.wait();
    context_.record_finish(waiting_slot()->is_pending());
    context_.apply(*waiting_slot());
  }

  const char* capture_obstacle(const StepCounters& /*counters*/) const override {
    return "a step in asynchronous mode";
  }

  /// Adds the mean that waits for the next step, as one optional array for each parameter.
  void add_state(StateDict& state) override {
    GradientSlot& slot = *waiting_slot();
    const bool has_mean = slot.result && !slot.result->skipped();
    const std::size_t first = state.entries.size();
    const std::size_t count = slot.means.tensors().size();
    for (std::size_t i = 0; i < count; ++i) {
      StateEntry& entry = state.add("in_flight", i, slot.means.tensors()[i]);
      entry.is_optional = true;
      entry.is_present = has_mean && !slot.means.selected()[i].absent();
    }
    state.on_commit([&slot, first, count](const StateDict& restored) {
      std::vector<bool> present(count);
      for (std::size_t i = 0; i < count; ++i) present[i] = restored.entries[first + i].is_present;
      slot.means.select(present);
    });
  }

 private:
  StepContext& context_;
  /// One slot takes the next step's gradients while the other's travel.
  std::array<GradientSlot, 2> slots_;
  std::size_t next_ = 0;
};

}  // namespace fusedstep::detail
