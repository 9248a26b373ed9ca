#include <utility>

#include <fusedstep/suite/tune/state_copy.hpp>

namespace fusedstep::tune {

StateCopy::StateCopy(Optimizer& optimizer)
    : StateCopy(optimizer, [&optimizer] { return optimizer.state(); }) {}

StateCopy::StateCopy(DistributedOptimizer& optimizer)
    : StateCopy(optimizer.inner(), [&optimizer] { return optimizer.state(); }) {}

StateCopy::StateCopy(Optimizer& optimizer, std::function<StateDict()> list_state)
    : optimizer_(&optimizer), list_state_(std::move(list_state)) {
  const StateDict state = list_state_();
  values_.resize(state.entries.size());
  for (std::size_t i = 0; i < values_.size(); ++i) {
    const StateEntry& entry = state.entries[i];
    if (entry.is_present) state.read(entry, values_[i].emplace(entry.bytes));
  }
  learning_rates_.resize(optimizer.group_count());
  for (std::size_t group = 0; group < learning_rates_.size(); ++group)
    learning_rates_[group] = optimizer.settings(group).lr;
}

void StateCopy::restore() const {
  // The steps since may have moved the arrays, so they are listed anew.
  StateDict state = list_state_();
  for (std::size_t i = 0; i < values_.size(); ++i) {
    StateEntry& entry = state.entries.at(i);
    const std::optional<std::vector<std::byte>>& values = values_[i];
    entry.is_present = values.has_value();
    if (values) state.write(entry, *values);
  }
  state.commit();
  for (std::size_t group = 0; group < learning_rates_.size(); ++group)
    optimizer_->set_lr(group, learning_rates_[group]);
}

}  // namespace fusedstep::tune
