#pragma once

#include <span>

#include <fusedstep/comm/transport.hpp>
#include <fusedstep/kernels/core/tuned_kernel.hpp>

namespace fusedstep::detail {

/// Collective. Gives each kernel the path of the lowest rank that chose under the same conditions,
/// so that noise does not set like ranks apart. A rank with another processor or other settings
/// keeps its own.
void agree_on_paths(Transport& transport, std::span<TunedKernel> kernels);

}  // namespace fusedstep::detail
