#include <deque>
#include <type_traits>

#include <fusedstep/reference/core/half.hpp>
#include <fusedstep/reference/optim/parameter.hpp>
#include <fusedstep/reference/optim/rules.hpp>

namespace fusedstep::reference {
namespace {

template <class Real>
void apply_rule(std::string_view name, const Update<Real>& update) {
  std::get<void (*)(const Update<Real>&)>(twins<RuleTwin>().at(name))(update);
}

/// Returns the gradient times `factor`. A tiny factor is applied in two parts, so that neither is a
/// subnormal float.
template <class Real>
std::vector<Real> scaled(const Array& gradient, double factor, bool maximize) {
  const double lead = std::is_same_v<Real, float> && factor < 0x1p-100 ? 0x1p-100 : 1;
  std::vector<Real> values = values_of<Real>(gradient);
  for (Real& g : values) {
    g = (g * static_cast<Real>(lead)) * static_cast<Real>(factor / lead);
    if (maximize) g = -g;
  }
  return values;
}

template <class Real>
std::vector<Real> load(const Array& array, StateKind kind) {
  if constexpr (std::is_same_v<Real, float>) {
    if (array.type == DataType::int8) return from_int8(array, kind);
  }
  return values_of<Real>(array);
}

/// Stores values in `type`. `bf16` and `int8` are rounded stochastically with `bits`.
template <class Real>
Array store(const std::vector<Real>& values, DataType type, StateKind kind, const Dithers& bits) {
  if constexpr (std::is_same_v<Real, float>) {
    if (type == DataType::int8) return to_int8(values, kind, bits);
    if (type == DataType::bf16) {
      std::vector<std::uint16_t> codes(values.size());
      for (std::size_t i = 0; i < codes.size(); ++i) codes[i] = to_bf16(values[i], bits[i]);
      return Array::of_words(type, codes);
    }
  }
  return array_of(values, type);
}

/// Loads the parameter in the precision `Real`, applies the rule, and stores the results.
template <class Real>
void take_step_in(Parameter& parameter, const Array& gradient, const StepContext& context,
                  DataType state_type) {
  Array& updated = parameter.master ? *parameter.master : parameter.weights;
  std::vector<Real> weights = values_of<Real>(updated);
  std::deque<std::pair<std::vector<Real>, StateKind>> state;
  const auto next_state = [&](StateKind kind) -> std::vector<Real>& {
    const std::size_t i = state.size();
    const bool is_new = i >= parameter.state.size();
    return state
        .emplace_back(
            is_new ? std::vector<Real>(weights.size()) : load<Real>(parameter.state[i], kind), kind)
        .first;
  };
  const auto norm = [&](const std::vector<Real>& x) { return context.whole_norm(block_norms(x)); };
  apply_rule<Real>(context.rule, {.settings = parameter.settings,
                                  .t = ++parameter.steps,
                                  .gradient = scaled<Real>(gradient, context.gradient_factor,
                                                           parameter.settings.maximize),
                                  .weights = weights,
                                  .next_state = next_state,
                                  .norm = norm,
                                  .has_int8_state = state_type == DataType::int8});

  const bool rounds = state_type == DataType::bf16 || state_type == DataType::int8;
  const Dithers bits = dithers(context.seed, context.tensor, parameter.steps, parameter.offset,
                               rounds ? std::ssize(weights) : 0);
  updated = store(weights, updated.type, StateKind::mean, bits);
  parameter.state.resize(state.size());
  for (std::size_t i = 0; i < state.size(); ++i)
    parameter.state[i] = store(state[i].first, state_type, state[i].second, bits);
  if (parameter.master) parameter.weights = array_of(weights, parameter.weights.type);
  if (parameter.copy_type) parameter.copy = array_of(weights, *parameter.copy_type);
}

}  // namespace

void take_step(Parameter& parameter, const Array& gradient, const StepContext& context) {
  if (parameter.weights.type == DataType::f64) {
    take_step_in<double>(parameter, gradient, context, DataType::f64);
    return;
  }
  const DataType state_type = parameter.state_type.value_or(DataType::f32);
  if (parameter.weights.type != DataType::f32 && state_type == DataType::f32 && !parameter.master) {
    parameter.master = array_of(values_of<float>(parameter.weights));
  }
  take_step_in<float>(parameter, gradient, context, state_type);
}

}  // namespace fusedstep::reference
