#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>

namespace fusedstep {

StateDict Optimizer::state() {
  executor().fence();
  StateDict state;
  for (std::size_t i = 0; i < params().size(); ++i) {
    if (params()[i].writable()) state.add("weights", i, params()[i]);
    if (!copies()[i].absent()) state.add("copies", i, copies()[i]);
  }
  for (const StateArray& array : list_state())
    state.add(detail::concat("optimizer/", array.name), array.tensor, array.values);

  const auto counts = std::make_shared<std::vector<std::int64_t>>(step_counts());
  state.entries.push_back({.name = "optimizer/step_counts",
                           .type = StateType::i64,
                           .data = reinterpret_cast<std::byte*>(counts->data()),
                           .bytes = std::ssize(std::as_bytes(std::span(*counts))),
                           .on_host = true});
  state.on_commit([this, counts, &scale = state.add_real("grad_scale", grad_scale()),
                   &good = state.add_count("good_steps", good_steps())](const StateDict&) {
    set_step_counts(*counts);
    set_grad_scale(scale);
    set_good_steps(good);
  });
  return state;
}

}  // namespace fusedstep
