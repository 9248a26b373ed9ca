#include <fusedstep/comm/residual_state.hpp>

namespace fusedstep::detail {

void add_residual_state(StateDict& state, Collective& collective) {
  for (const LiveResiduals& part : collective.list_residuals()) {
    const bool is_of_sum = part.sender == ResidualPart::owner;
    StateEntry& entry =
        state.add(is_of_sum ? "residuals/second" : "residuals/first", part.tensor, part.values);
    entry.distribution = is_of_sum ? Distribution::sharded : Distribution::per_worker;
    entry.worker = is_of_sum ? 0 : part.sender;
    entry.offset = part.offset;
  }
  const std::int64_t& calls =
      state.add_count("codec_calls", static_cast<std::int64_t>(collective.completed_calls()));
  state.on_commit([&](const StateDict&) { collective.set_completed_calls(calls); });
}

}  // namespace fusedstep::detail
