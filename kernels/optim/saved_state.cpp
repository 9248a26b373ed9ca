#include <bit>

#include <fusedstep/kernels/core/fields.hpp>
#include <fusedstep/kernels/optim/saved_state.hpp>

namespace fusedstep {
namespace {

constexpr std::string_view format = "fusedstep-optimizer";

}  // namespace

void write_state(std::ostream& stream, const SavedState& state) {
  detail::FieldWriter out(stream, format);
  out.list(state.rule);
  out.list(state.step_counts);
  out.number(std::bit_cast<std::uint64_t>(state.dynamic_scale.value_or(0)));
  out.number(state.good_steps);
  out.number(state.arrays.size());
  for (const SavedArray& array : state.arrays) {
    out.number(array.tensor);
    out.list(array.name);
    out.number(static_cast<std::uint64_t>(array.type));
    out.number(array.size);
    out.list(array.bytes);
    out.number(static_cast<std::uint64_t>(array.order));
  }
  if (!out.finish()) throw std::runtime_error("the optimizer's state could not be written");
}

SavedState read_state(std::istream& stream) {
  detail::FieldReader in(stream, format, "an optimizer's saved state");
  SavedState state{in.list<std::string>(), in.list<std::vector<std::int64_t>>()};
  if (const std::uint64_t bits = in.number(); bits != 0)
    state.dynamic_scale = std::bit_cast<double>(bits);
  state.good_steps = static_cast<std::int64_t>(in.number());
  for (std::uint64_t left = in.number(); left > 0; --left) {
    state.arrays.push_back({in.number(), in.list<std::string>(), static_cast<DataType>(in.number()),
                            static_cast<std::int64_t>(in.number()),
                            in.list<std::vector<std::byte>>(), static_cast<Order>(in.number())});
  }
  in.finish();
  return state;
}

}  // namespace fusedstep
