#pragma once

#include <fusedstep/comm/collective.hpp>
#include <fusedstep/kernels/core/state_dict.hpp>

namespace fusedstep::detail {

/// Adds what error feedback carries from call to call: each sender's residuals ("residuals/first"),
/// those of the sums ("residuals/second"), and the number of calls, which keys stochastic rounding
/// ("codec_calls"). No call may be in flight, and the collective must outlive the list.
void add_residual_state(StateDict& state, Collective& collective);

}  // namespace fusedstep::detail
