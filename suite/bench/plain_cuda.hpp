#pragma once

#include <cstdint>

#include <fusedstep/kernels/core/executor.hpp>
#include <fusedstep/kernels/core/tensor.hpp>
#include <fusedstep/kernels/optim/settings.hpp>

namespace fusedstep::suite {

/// Flat fp32 arrays of one length, each at a multiple of 16 bytes.
struct FlatAdamW {
  Tensor gradients, weights, means, squares;
};

/// AdamW's step number `step`, as one CUDA kernel with neither Kokkos nor tables, on the stream of
/// an executor that is CUDA's. Beside it, ours shows what those cost.
void plain_cuda_adamw(const Executor& executor, const FlatAdamW& arrays,
                      const RuleSettings& settings, std::int64_t step);

}  // namespace fusedstep::suite
