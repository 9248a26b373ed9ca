#pragma once

#include <fusedstep/comm/plan/spec.hpp>
#include <fusedstep/comm/step/step_strategy.hpp>

namespace fusedstep::detail {

/// Sends the gradients of the first `exact_steps` exchanges uncompressed, as 1-bit Adam does while
/// its moments still change quickly (Tang et al., 2021). The codec's residuals stay zero until
/// then.
class ExactWarmup final : public StrategyWrapper {
 public:
  static bool is_chosen(const Strategy& settings) { return settings.exact_steps > 0; }

  ExactWarmup(StepContext& context, std::unique_ptr<StepStrategy> wrapped)
      : StrategyWrapper(std::move(wrapped)),
        context_(context),
        exact_(all_reduce_for(context.inner, context.transport,
                              uncompressed(context.settings.exchange))) {}

  void prepare_step() override {
    if (context_.counters.exchanges < context_.settings.exact_steps)
      context_.exchange.send_through(exact_);
    StrategyWrapper::prepare_step();
  }

  const char* capture_obstacle(const StepCounters& counters) const override {
    return counters.exchanges < context_.settings.exact_steps
               ? "a step before exact_steps is reached"
               : wrapped_strategy().capture_obstacle(counters);
  }

 private:
  StepContext& context_;
  AllReduce exact_;
};

}  // namespace fusedstep::detail
