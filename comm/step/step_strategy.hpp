#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include <fusedstep/comm/step/step_context.hpp>

namespace fusedstep::detail {

/// Decides how the workers' gradients become new weights. `DistributedOptimizer` checks its
/// arguments and leaves each step to one of these. What strategies have in common, such as the
/// inner optimizer and the exchange of gradients, is in the `StepContext` that they are built with.
class StepStrategy {
 public:
  StepStrategy() = default;
  StepStrategy(const StepStrategy&) = delete;
  StepStrategy& operator=(const StepStrategy&) = delete;
  virtual ~StepStrategy() = default;

  /// Returns the workers that this rank computes gradients for in the next step.
  virtual WorkerRange local_workers() const = 0;
  /// Returns the buffers that the next step will use.
  virtual GradientSlot& next_slot() = 0;
  /// Returns the slot whose mean the next step applies, if the strategy lets a mean wait that long.
  virtual GradientSlot* waiting_slot() { return nullptr; }

  /// Is called once before each step, and before `begin_step` if the step is announced.
  virtual void prepare_step() {}
  /// Announces a step whose gradients are still being computed. Returns whether the strategy has
  /// acted on that, so that `step` must follow. One that has not ignores the next call.
  virtual bool begin_step(std::span<const WorkerBatch> /*local*/) { return false; }
  /// Says that all local workers have written the gradients of this parameter and all later ones.
  virtual void gradients_ready_from(std::size_t /*parameter*/) {}
  /// Takes a step, or ends the one that was announced. Returns false if no worker has a sample.
  virtual bool step(std::span<const WorkerBatch> local) = 0;
  /// Applies whatever the last step has left.
  virtual void finish() = 0;

  /// Returns what keeps a graph from taking all steps from `counters` on, or null if nothing does.
  /// A graph repeats one step's launches, so these must not depend on anything that the host
  /// counts.
  virtual const char* capture_obstacle(const StepCounters& /*counters*/) const {
    return "a step of this strategy";
  }

  /// Adds the arrays that the strategy itself carries from step to step.
  virtual void add_state(StateDict& /*state*/) {}
};

/// The base of a strategy that changes some steps of another one, as a warm-up does. It passes on
/// every call that is not overridden, except for `capture_obstacle`.
class StrategyWrapper : public StepStrategy {
 public:
  explicit StrategyWrapper(std::unique_ptr<StepStrategy> wrapped) : wrapped_(std::move(wrapped)) {}

  WorkerRange local_workers() const override { return wrapped_->local_workers(); }
  GradientSlot& next_slot() override { return wrapped_->next_slot(); }
  GradientSlot* waiting_slot() override { return wrapped_->waiting_slot(); }
  void prepare_step() override { wrapped_->prepare_step(); }
  bool begin_step(std::span<const WorkerBatch> local) override {
    return wrapped_->begin_step(local);
  }
  void gradients_ready_from(std::size_t parameter) override {
    wrapped_->gradients_ready_from(parameter);
  }
  bool step(std::span<const WorkerBatch> local) override { return wrapped_->step(local); }
  void finish() override { wrapped_->finish(); }
  void add_state(StateDict& state) override { wrapped_->add_state(state); }

 protected:
  const StepStrategy& wrapped_strategy() const { return *wrapped_; }

 private:
  std::unique_ptr<StepStrategy> wrapped_;
};

/// Builds the strategy that the context's settings ask for. This is collective.
std::unique_ptr<StepStrategy> make_step_strategy(StepContext& context);

}  // namespace fusedstep::detail
