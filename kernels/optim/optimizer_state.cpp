// An optimizer's `StateDict`, and the saved state that is read from it.
#include <algorithm>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/setting_text.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>

namespace fusedstep {
namespace {

/// What the names of the masters and of the rule's arrays start with.
constexpr std::string_view rule_prefix = "optimizer/";

/// Adds the rule's settings, but for the learning rates, which a schedule changes. A setting in
/// which the groups differ becomes a list.
void add_rule_settings(StateDict& state, const Optimizer& optimizer) {
  const RuleInfo& rule = optimizer.rule();
  state.settings.emplace("optimizer", rule.name);
  const auto add = [&](const auto& info, const auto& text_of) {
    if (!(rule.defaults.*info.option) || info.name == "lr" || optimizer.group_count() == 0) return;
    std::vector<double> by_group(optimizer.group_count());
    for (std::size_t group = 0; group < by_group.size(); ++group)
      by_group[group] = optimizer.settings(group).*info.setting;
    const bool is_uniform = std::ranges::count(by_group, by_group[0]) == std::ssize(by_group);
    state.settings.emplace(info.name, is_uniform ? text_of(optimizer.settings().*info.setting)
                                                 : detail::list_text(by_group));
  };
  for (const SettingInfo& info : setting_table()) add(info, detail::exact_text);
  for (const SwitchInfo& info : switch_table()) add(info, detail::flag_text);
}

void add_step_settings(StateDict& state, const StepOptions& step) {
  std::vector<double> dynamic_scale;
  if (const std::optional<DynamicScale>& scale = step.dynamic_scale) {
    dynamic_scale = {scale->growth, scale->backoff, static_cast<double>(scale->growth_interval),
                     scale->least, scale->most};
  }
  state.settings.insert(
      {{"clip_norm", step.clip_norm ? detail::exact_text(*step.clip_norm) : "none"},
       {"grad_scale", detail::exact_text(step.grad_scale.value_or(1))},
       {"dynamic_scale", detail::list_text(dynamic_scale)},
       {"optimizer_guard", detail::flag_text(step.guard)},
       {"seed", detail::concat(step.seed)}});
}

/// Returns the entries that a `SavedState` has as arrays: the masters and the rule's arrays.
std::vector<const StateEntry*> rule_entries(const StateDict& state) {
  std::vector<const StateEntry*> entries;
  for (const StateEntry& entry : state.entries) {
    if (entry.parameter && entry.name.starts_with(rule_prefix)) entries.push_back(&entry);
  }
  return entries;
}

/// Returns all that a `SavedState` says of an entry but its values.
SavedArray saved_array_for(const StateDict& state, const StateEntry& entry) {
  const std::size_t parameter = entry.parameter.value_or(0);
  return {.tensor = parameter,
          .name = entry.name.substr(rule_prefix.size()),
          .type = static_cast<DataType>(entry.type),
          .size = state.parameters[parameter].size,
          .bytes = {},
          .order = entry.order};
}

std::string describe_saved(const SavedArray& array) {
  return detail::concat(array.name, " of parameter ", array.tensor, " (", array.size, " values of ",
                        to_string(array.type), ')');
}

void require_same_arrays(const std::vector<SavedArray>& saved, const StateDict& state) {
  const std::vector<const StateEntry*> entries = rule_entries(state);
  for (std::size_t i = 0; i < std::max(saved.size(), entries.size()); ++i) {
    const std::string theirs = i < saved.size() ? describe_saved(saved[i]) : "nothing more";
    const std::string ours =
        i < entries.size() ? describe_saved(saved_array_for(state, *entries[i])) : "nothing more";
    if (theirs != ours)
      detail::refuse("the saved state has ", theirs, " where the optimizer has ", ours);
    if (saved[i].order != entries[i]->order)
      detail::refuse("the saved ", theirs, " is transposed against that parameter");
    if (std::ssize(saved[i].bytes) != entries[i]->bytes)
      detail::refuse("the saved ", theirs, " has ", saved[i].bytes.size(), " bytes");
  }
}

/// The parameters' indices key stochastic rounding, so they are a setting unless they are the
/// default.
void add_parameter_indices(StateDict& state) {
  std::vector<std::int64_t> indices(state.parameters.size());
  std::ranges::transform(state.parameters, indices.begin(), &ParameterInfo::index);
  for (std::int64_t i = 0; i < std::ssize(indices); ++i) {
    if (indices[i] == i) continue;
    state.settings.emplace("parameter_indices", detail::list_text(indices));
    return;
  }
}

}  // namespace

StateDict Optimizer::state() {
  executor().fence();
  StateDict state(executor());
  state.parameters = parameters();
  add_rule_settings(state, *this);
  add_step_settings(state, step_options());
  add_parameter_indices(state);
  const std::vector<StateArray> arrays = list_state();
  // There is room for the weights, their copies, and the scalars that follow.
  state.entries.reserve(2 * params().size() + arrays.size() + 16);
  for (std::size_t i = 0; i < params().size(); ++i) {
    if (params()[i].writable()) state.add("weights", i, params()[i]);
    if (!copies()[i].absent()) state.add("copies", i, copies()[i]);
  }
  std::string name(rule_prefix);
  for (const StateArray& array : arrays) {
    name.resize(rule_prefix.size());
    state.add(name.append(array.name), array.tensor, array.values);
  }

  state.on_commit([this, &counts = state.add_counts("optimizer/step_counts", step_counts()),
                   &scale = state.add_real("grad_scale", grad_scale()),
                   &good = state.add_count("good_steps", good_steps())](const StateDict&) {
    set_step_counts(counts);
    set_grad_scale(scale);
    set_good_steps(good);
  });
  return state;
}

SavedState Optimizer::save() const {
  // Listing the state changes nothing. It is not const because the list can be written to.
  const StateDict listed = const_cast<Optimizer*>(this)->state();
  SavedState saved{.rule = std::string(rule().name), .step_counts = step_counts()};
  if (step_options().dynamic_scale) {
    saved.dynamic_scale = grad_scale();
    saved.good_steps = good_steps();
  }
  for (const StateEntry* entry : rule_entries(listed)) {
    SavedArray& array = saved.arrays.emplace_back(saved_array_for(listed, *entry));
    array.bytes.resize(entry->bytes);
    listed.read(*entry, array.bytes);
  }
  return saved;
}

void Optimizer::load(const SavedState& saved) {
  if (saved.rule != rule().name) {
    detail::refuse("the saved state is that of '", saved.rule, "', but the optimizer is '",
                   rule().name, '\'');
  }
  const StateDict listed = state();
  require_same_arrays(saved.arrays, listed);
  try {
    set_step_counts(saved.step_counts);
    if (saved.dynamic_scale && step_options().dynamic_scale) {
      set_grad_scale(*saved.dynamic_scale);
      set_good_steps(saved.good_steps);
    }
  } catch (const std::invalid_argument&) {
    listed.commit();  // The list still has the counters from before, and puts them back.
    throw;
  }
  const std::vector<const StateEntry*> entries = rule_entries(listed);
  for (std::size_t i = 0; i < entries.size(); ++i) listed.write(*entries[i], saved.arrays[i].bytes);
}

}  // namespace fusedstep
