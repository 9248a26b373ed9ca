#include <stdexcept>
#include <string>

#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/optim/adam.hpp>
#include <fusedstep/suite/bench/plain_cuda.hpp>

namespace fusedstep::suite {

#ifdef __CUDACC__
namespace {

using Rule = detail::AdamRule<detail::Decay::decoupled, false>;
using Formula = detail::AdamFormula<float, detail::Decay::decoupled, false>;

constexpr int threads_in_block = 256;

/// A thread takes four values.
__global__ void __launch_bounds__(threads_in_block)
    plain_adamw(Formula formula, const float* __restrict__ gradients, float* __restrict__ weights,
                float* __restrict__ means, float* __restrict__ squares, std::int64_t size) {
  const std::int64_t first = 4 * (std::int64_t{blockIdx.x} * threads_in_block + threadIdx.x);
  const detail::Flush<true> flush;
  if (first + 4 > size) {
    for (std::int64_t i = first; i < size; ++i)
      formula(flush, gradients[i], weights[i], means[i], squares[i]);
    return;
  }
  const float4 g = *reinterpret_cast<const float4*>(gradients + first);
  float4 p = *reinterpret_cast<float4*>(weights + first);
  float4 m = *reinterpret_cast<float4*>(means + first);
  float4 v = *reinterpret_cast<float4*>(squares + first);
  formula(flush, g.x, p.x, m.x, v.x);
  formula(flush, g.y, p.y, m.y, v.y);
  formula(flush, g.z, p.z, m.z, v.z);
  formula(flush, g.w, p.w, m.w, v.w);
  *reinterpret_cast<float4*>(weights + first) = p;
  *reinterpret_cast<float4*>(means + first) = m;
  *reinterpret_cast<float4*>(squares + first) = v;
}

}  // namespace

void plain_cuda_adamw(const Executor& executor, const FlatAdamW& arrays,
                      const RuleSettings& settings, std::int64_t step) {
  const std::int64_t size = arrays.weights.size();
  if (size == 0) return;
  const auto blocks = static_cast<unsigned>(detail::ceil_div(size, 4 * threads_in_block));
  const detail::CurrentDevice current(executor);
  cudaGetLastError();  // An error that another caller has left behind is not this launch's.
  plain_adamw<<<blocks, threads_in_block, 0, detail::cuda_stream(executor)>>>(
      Rule::prepare<float>(settings, step), arrays.gradients.floats(), arrays.weights.floats(),
      arrays.means.floats(), arrays.squares.floats(), size);
  if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess)
    throw std::runtime_error(std::string("plain CUDA's AdamW failed: ") +
                             cudaGetErrorString(error));
}
#else
void plain_cuda_adamw(const Executor& /*executor*/, const FlatAdamW& /*arrays*/,
                      const RuleSettings& /*settings*/, std::int64_t /*step*/) {
  throw std::logic_error("this build has no CUDA");
}
#endif

}  // namespace fusedstep::suite
