#include <utility>

#include <fusedstep/kernels/launch/backend.hpp>
#include <fusedstep/kernels/optim/rules.hpp>
#include <fusedstep/kernels/optim/step.hpp>

namespace fusedstep::detail {

FUSEDSTEP_INLINE bool is_updated(const StepTables& tables, std::int64_t tensor) {
  return *tables.verdict != tables.stamp && tables.gradients[tensor] != nullptr;
}

template <class Rule>
FUSEDSTEP_INLINE Rule* rule_of(const StepTables& tables, std::int64_t tensor) {
  static_assert(sizeof(Rule) <= sizeof(RuleSlot) && Rule::states <= max_states);
  return reinterpret_cast<Rule*>(tables.rules + tensor);
}

template <class Rule>
struct PrologueBody {
  StepTables tables;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    wave.each_lane([&](int lane) FUSEDSTEP_INLINE_LAMBDA {
      const std::int64_t tensor = item * lanes + lane;
      if (tensor >= tables.tensor_count || !is_updated(tables, tensor)) return;
      *rule_of<Rule>(tables, tensor) =
          Rule::prepare(tables.groups[tables.tensors[tensor].group], ++tables.step_counts[tensor]);
    });
  }
};

/// Hands a stream's values to a rule as separate arguments.
template <class Rule, class = std::make_index_sequence<1 + Rule::states>>
struct Spread;

template <class Rule, std::size_t... Array>
struct Spread<Rule, std::index_sequence<Array...>> {
  Rule rule;

  FUSEDSTEP_INLINE void operator()(float grad, float (&values)[sizeof...(Array)]) const {
    rule(grad, values[Array]...);
  }
};

template <class Rule>
struct UpdateBody {
  UpdateArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    // All rows are read before the first is tested, so that a GPU waits for them only once.
    const Chunk chunk = args.chunks[item];
    const TensorArrays tensor = args.tables.tensors[chunk.tensor];
    const float* gradient = args.tables.gradients[chunk.tensor];
    const Spread<Rule> rule{*rule_of<Rule>(args.tables, chunk.tensor)};
    if (!is_updated(args.tables, chunk.tensor)) return;

    float* arrays[1 + Rule::states];
    for (int a = 0; a <= Rule::states; ++a) arrays[a] = tensor.array[a] + chunk.offset;
    wave.stream(rule, chunk.count, gradient + chunk.offset, arrays);
  }
};

template <class Action>
void with_body(const PrologueArgs& args, const Action& action) {
  Rules::visit(args.tables.rule, [&]<class Rule>() { action(PrologueBody<Rule>{args.tables}); });
}

template <class Action>
void with_body(const UpdateArgs& args, const Action& action) {
  Rules::visit(args.tables.rule, [&]<class Rule>() { action(UpdateBody<Rule>{args}); });
}

template void run(ThisBackend, const Work&, const PrologueArgs&);
template void run(ThisBackend, const Work&, const UpdateArgs&);

}  // namespace fusedstep::detail
