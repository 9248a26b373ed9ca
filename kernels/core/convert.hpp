#pragma once

#include <span>

#include <fusedstep/kernels/core/executor.hpp>
#include <fusedstep/kernels/core/tensor.hpp>

namespace fusedstep {

/// Copies each tensor of `from` to its partner in `to`, rounding to the nearest. One of each pair
/// must be `f32` and the other any floating-point type, or both `f64`. A pair with a `Tensor()` is
/// left out. It plans anew in each call, and waits.
void convert(const Executor& executor, std::span<const Tensor> from, std::span<const Tensor> to);

}  // namespace fusedstep
