#pragma once

#include <fusedstep/kernels/core/type_list.hpp>
#include <fusedstep/kernels/optim/adam.hpp>
#include <fusedstep/kernels/optim/sgd.hpp>

namespace fusedstep::detail {

/// Every optimizer. A rule has a `name`, its `defaults()`, a number of `states`, a `prepare` that
/// forms one step's scalars, and a call operator that updates one weight and its state.
using Rules = TypeList<AdamRule<Decay::coupled>, AdamRule<Decay::decoupled>, SgdRule>;

}  // namespace fusedstep::detail
