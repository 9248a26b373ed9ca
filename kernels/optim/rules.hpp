#pragma once

#include <fusedstep/kernels/core/type_list.hpp>
#include <fusedstep/kernels/optim/adagrad.hpp>
#include <fusedstep/kernels/optim/adam.hpp>
#include <fusedstep/kernels/optim/lamb.hpp>
#include <fusedstep/kernels/optim/lion.hpp>
#include <fusedstep/kernels/optim/sgd.hpp>

namespace fusedstep::detail {

/// Every optimizer, as rule.hpp describes one.
using Rules = TypeList<AdamRule<Decay::coupled, false>, AdamRule<Decay::coupled, true>,
                       AdamRule<Decay::decoupled, false>, AdamRule<Decay::decoupled, true>,
                       SgdRule<false>, SgdRule<true>, AdagradRule, LionRule, LambRule>;

template <class Rule, class Real>
using FormulaOf = decltype(Rule::template prepare<Real>(RuleSettings{}, 0));

/// A row of `Rules`, for the host.
struct RuleForm {
  int index;
  StateList states;
  bool scaled_by_tensor;
};

/// Refuses a setting that is out of range or not the rule's, whatever the others may be.
void require_valid_options(const RuleInfo& rule, const RuleOptions& options);

/// The row that serves these settings.
RuleForm form_of(const RuleInfo& rule, const RuleSettings& settings);

}  // namespace fusedstep::detail
