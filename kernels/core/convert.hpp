#pragma once

#include <span>

#include <fusedstep/kernels/core/executor.hpp>
#include <fusedstep/kernels/core/tensor.hpp>

namespace fusedstep {

/// Converts a list of tensors to other types, rounding to nearest even, and waits for the result.
/// Each call allocates its tables anew, so this is meant for set-up and not for every step.
/// @param executor The executor that can reach all the tensors.
/// @param from The source tensors.
/// @param to A destination of the same size for each source. In each pair, one tensor is `f32` and
///   the other of any floating-point type, or both are `f64`. A pair is skipped if either of its
///   tensors is `Tensor()`.
/// @throws std::invalid_argument if the lists differ in length, or a pair does not match.
void convert(const Executor& executor, std::span<const Tensor> from, std::span<const Tensor> to);

}  // namespace fusedstep
