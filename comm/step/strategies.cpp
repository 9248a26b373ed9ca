// The table of strategies. A new one needs its own header and one row here.
#include <array>
#include <concepts>
#include <string>

#include <fusedstep/comm/step/exact_warmup.hpp>
#include <fusedstep/comm/step/local_warmup.hpp>
#include <fusedstep/comm/step/stale_step.hpp>
#include <fusedstep/comm/step/synchronous_step.hpp>

namespace fusedstep::detail {
namespace {

struct StrategyRow {
  bool (*is_chosen)(const Strategy& settings);
  /// `wrapped` is what the rows above have built, and is null for a row that wraps nothing.
  std::unique_ptr<StepStrategy> (*make)(StepContext& context,
                                        std::unique_ptr<StepStrategy> wrapped);
  bool wraps;
};

template <class Chosen>
constexpr StrategyRow row_of() {
  constexpr bool wraps = std::derived_from<Chosen, StrategyWrapper>;
  const auto make =
      [](StepContext& context,
         [[maybe_unused]] std::unique_ptr<StepStrategy> wrapped) -> std::unique_ptr<StepStrategy> {
    if constexpr (wraps) {
      return std::make_unique<Chosen>(context, std::move(wrapped));
    } else {
      return std::make_unique<Chosen>(context);
    }
  };
  return {Chosen::is_chosen, make, wraps};
}

/// The first chosen row that wraps nothing takes the steps. Each chosen wrapper then wraps what the
/// rows above it have built.
constexpr std::array strategy_table{
    row_of<StaleStep>(),
    row_of<SynchronousStep>(),
    row_of<ExactWarmup>(),
    row_of<LocalWarmup>(),
};

}  // namespace

std::unique_ptr<StepStrategy> make_step_strategy(StepContext& context) {
  std::string chosen;
  for (const StrategyRow& row : strategy_table)
    chosen += row.is_chosen(context.settings) ? '1' : '0';
  require_same_text(*context.transport, "the rows of the table of strategies that apply", chosen);

  std::unique_ptr<StepStrategy> strategy;
  for (const StrategyRow& row : strategy_table) {
    if (row.wraps == (strategy != nullptr) && row.is_chosen(context.settings))
      strategy = row.make(context, std::move(strategy));
  }
  return strategy;
}

}  // namespace fusedstep::detail
