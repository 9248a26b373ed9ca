#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/optim/group_settings.hpp>

namespace fusedstep::detail {

GroupSettings::GroupSettings(const Executor& executor, const RuleInfo& rule,
                             const RuleOptions& options, const std::vector<ParamGroup>& groups)
    : rule_(rule),
      options_(groups.size()),
      settings_(executor, "fusedstep::groups", std::vector<RuleSettings>(groups.size())) {
  // A bad option is refused even if every group overrides it.
  require_valid_options(rule, options);
  for (std::size_t group = 0; group < groups.size(); ++group) {
    options_[group] = overridden(options, groups[group].options);
    settings_.edit(group) = resolve(group, options_[group]);
    variants_.push_back(variant_of(rule, settings_[group]));
  }
}

const RuleSettings& GroupSettings::at(std::size_t group) const {
  if (group >= size()) refuse("there is no group ", group, "; the optimizer has ", size());
  return settings_[group];
}

void GroupSettings::change(std::size_t group, const RuleOptions& changes) {
  at(group);
  require_not_capturing(settings_.executor(), "a change of the learning rate or another setting");
  const RuleOptions options = overridden(options_[group], changes);
  const RuleSettings settings = resolve(group, options);
  if (changes.state && changes.state != options_[group].state.value_or(DataType::f32)) {
    refuse("the type of state is fixed when the optimizer is built");
  }
  if (variant_of(rule_, settings).index != variants_[group].index) {
    refuse("group ", group, " would keep other state: amsgrad, and whether momentum is 0, ",
           "are fixed when the optimizer is built");
  }
  settings_.overwrite(group, settings);
  options_[group] = options;
}

RuleSettings GroupSettings::resolve(std::size_t group, const RuleOptions& options) const {
  if (size() == 1) return resolve_settings(rule_, options);
  return with_error_prefix("group", group, [&] { return resolve_settings(rule_, options); });
}

}  // namespace fusedstep::detail
