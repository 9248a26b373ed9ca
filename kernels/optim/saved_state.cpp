#include <stdexcept>

#include <fusedstep/kernels/core/serializer.hpp>
#include <fusedstep/kernels/optim/saved_state.hpp>

namespace fusedstep {
namespace {

constexpr std::string_view saved_state_format = "fusedstep-optimizer";

}  // namespace

void write_state(std::ostream& stream, const SavedState& state) {
  detail::BinaryWriter out(stream);
  out.begin_file(saved_state_format);
  out.write(state.rule, state.step_counts, state.dynamic_scale.value_or(0), state.good_steps,
            state.arrays.size());
  for (const SavedArray& array : state.arrays)
    out.write(array.tensor, array.name, array.type, array.size, array.bytes, array.order);
  if (!out.end_file()) throw std::runtime_error("the optimizer's state could not be written");
}

SavedState read_state(std::istream& stream) {
  detail::BinaryReader in(stream);
  in.begin_file(saved_state_format, "an optimizer's saved state");
  SavedState state;
  double dynamic_scale = 0;  // The format has 0 for none.
  std::size_t arrays = 0;
  in.read(state.rule, state.step_counts, dynamic_scale, state.good_steps, arrays);
  if (dynamic_scale != 0) state.dynamic_scale = dynamic_scale;
  while (state.arrays.size() < arrays) {
    SavedArray& array = state.arrays.emplace_back();
    in.read(array.tensor, array.name, array.type, array.size, array.bytes, array.order);
  }
  in.end_file();
  return state;
}

}  // namespace fusedstep
