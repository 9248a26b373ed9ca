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

}  // namespace

StateDict Optimizer::state() {
  executor().fence();
  StateDict state(executor());
  add_rule_settings(state, *this);
  add_step_settings(state, step_options());
  for (std::size_t i = 0; i < params().size(); ++i) {
    if (params()[i].writable()) state.add("weights", i, params()[i]);
    if (!copies()[i].absent()) state.add("copies", i, copies()[i]);
  }
  for (const StateArray& array : list_state())
    state.add(std::string(rule_prefix).append(array.name), array.tensor, array.values);

  state.on_commit([this, &counts = state.add_counts("optimizer/step_counts", step_counts()),
                   &scale = state.add_real("grad_scale", grad_scale()),
                   &good = state.add_count("good_steps", good_steps())](const StateDict&) {
    set_step_counts(counts);
    set_grad_scale(scale);
    set_good_steps(good);
  });
  return state;
}

}  // namespace fusedstep
