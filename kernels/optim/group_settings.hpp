#pragma once

#include <cstddef>
#include <vector>

#include <fusedstep/kernels/core/table.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>
#include <fusedstep/kernels/optim/rules.hpp>

namespace fusedstep::detail {

/// The settings of an optimizer's groups, which may change between steps.
class GroupSettings {
 public:
  GroupSettings(const Executor& executor, const RuleInfo& rule, const RuleOptions& options,
                const std::vector<ParamGroup>& groups);

  const RuleInfo& rule() const { return rule_; }
  std::size_t size() const { return options_.size(); }
  /// Refuses a group that there is not.
  const RuleSettings& at(std::size_t group) const;
  const RuleForm& form(std::size_t group) const { return forms_[group]; }
  std::optional<DataType> state_type(std::size_t group) const { return options_[group].state; }

  void change(std::size_t group, const RuleOptions& changes);
  const RuleSettings* resident() { return settings_.resident(); }

 private:
  RuleSettings resolve(std::size_t group, const RuleOptions& options) const;

  const RuleInfo& rule_;
  std::vector<RuleOptions> options_;
  std::vector<RuleForm> forms_;
  Table<RuleSettings> settings_;
};

}  // namespace fusedstep::detail
