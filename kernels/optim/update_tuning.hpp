#pragma once

#include <cstdint>
#include <span>
#include <string>

#include <fusedstep/kernels/core/tuned_kernel.hpp>
#include <fusedstep/kernels/optim/parameter_arrays.hpp>

namespace fusedstep::detail {

/// Chooses the path of one pass of an optimizer, by timing steps of a like optimizer on scratch.
/// @param name The pass's name in `Choices`.
/// @param sizes The size of each tensor of `arrays`, or 0 for one that is not in the pass.
/// @param guard Whether a step has the guard's launch too.
TunedKernel tune_update(const Executor& executor, std::string name, const ParameterArrays& arrays,
                        const GroupSettings& settings, std::span<const std::int64_t> sizes,
                        bool guard);

}  // namespace fusedstep::detail
