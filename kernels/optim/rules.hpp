#pragma once

#include <fusedstep/kernels/core/type_list.hpp>
#include <fusedstep/kernels/optim/adagrad.hpp>
#include <fusedstep/kernels/optim/adam.hpp>
#include <fusedstep/kernels/optim/lamb.hpp>
#include <fusedstep/kernels/optim/lion.hpp>
#include <fusedstep/kernels/optim/sgd.hpp>

namespace fusedstep::detail {

/// The table of all optimizers. rule.hpp says what a row provides.
using Rules = TypeList<AdamRule<Decay::coupled, false>, AdamRule<Decay::coupled, true>,
                       AdamRule<Decay::decoupled, false>, AdamRule<Decay::decoupled, true>,
                       SgdRule<false>, SgdRule<true>, AdagradRule, LionRule, LambRule>;

/// The type of a rule's formula in the precision `Real`.
template <class Rule, class Real>
using FormulaOf = decltype(Rule::template prepare<Real>(RuleSettings{}, 0));

/// Describes one row of `Rules` to host code. Adam with and without AMSGrad are two variants.
struct RuleVariant {
  int index;
  StateList states;
  bool has_trust_ratio;
};

/// Refuses a setting that is out of range, or that the rule does not have. It checks each setting
/// by itself, and `resolve_settings` checks their combination.
void require_valid_options(const RuleInfo& rule, const RuleOptions& options);

/// Returns the variant of `rule` that serves `settings`.
RuleVariant variant_of(const RuleInfo& rule, const RuleSettings& settings);

}  // namespace fusedstep::detail
