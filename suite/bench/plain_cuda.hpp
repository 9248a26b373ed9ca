#pragma once

#include <cstdint>

#include <fusedstep/kernels/core/executor.hpp>
#include <fusedstep/kernels/core/tensor.hpp>
#include <fusedstep/kernels/optim/settings.hpp>

namespace fusedstep::suite {

/// Flat fp32 arrays of one length, each aligned to 16 bytes.
struct FlatAdamW {
  Tensor gradients, weights, means, squares;
};

/// Takes AdamW's step number `step` in one plain CUDA kernel, on the stream of a CUDA executor. It
/// uses neither a launcher nor chunk tables, so as a baseline it shows what those cost.
void plain_cuda_adamw(const Executor& executor, const FlatAdamW& arrays,
                      const RuleSettings& settings, std::int64_t step);

}  // namespace fusedstep::suite
