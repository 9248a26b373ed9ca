#pragma once

#include <cstddef>
#include <vector>

#include <fusedstep/kernels/core/table.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>
#include <fusedstep/kernels/optim/rules.hpp>

namespace fusedstep::detail {

/// Holds the settings of an optimizer's parameter groups, which may change between steps.
class GroupSettings {
 public:
  GroupSettings(const Executor& executor, const RuleInfo& rule, const RuleOptions& options,
                const std::vector<ParamGroup>& groups);

  const RuleInfo& rule() const { return rule_; }
  std::size_t size() const { return options_.size(); }
  /// Returns a group's settings, and refuses a group that does not exist.
  const RuleSettings& at(std::size_t group) const;
  const RuleOptions& options(std::size_t group) const { return options_[group]; }
  const RuleVariant& variant(std::size_t group) const { return variants_[group]; }
  std::optional<DataType> state_type(std::size_t group) const { return options_[group].state; }

  /// Applies the settings that are set in `changes`. It refuses those that would need other state.
  /// Graphs that have been captured see the change too.
  void change(std::size_t group, const RuleOptions& changes);
  /// Returns the table of all groups' settings in the executor's memory.
  const RuleSettings* resident() { return settings_.resident(); }

 private:
  RuleSettings resolve(std::size_t group, const RuleOptions& options) const;

  const RuleInfo& rule_;
  std::vector<RuleOptions> options_;
  std::vector<RuleVariant> variants_;
  Table<RuleSettings> settings_;
};

}  // namespace fusedstep::detail
