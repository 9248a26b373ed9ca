#pragma once

#include <memory>

#include <fusedstep/comm/transport.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>

namespace fusedstep::detail {

/// Gives all ranks rank 0's weights, masters and copies, apart from read-only ones. This is
/// collective.
void broadcast_weights(const Optimizer& optimizer, const std::shared_ptr<Transport>& transport);

}  // namespace fusedstep::detail
