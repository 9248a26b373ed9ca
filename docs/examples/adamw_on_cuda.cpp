// An ordinary C++ compiler builds this file, since the kernels are in the library.
#include <cstdio>
#include <exception>
#include <vector>

#include <cuda_runtime_api.h>

#include <fusedstep/kernels/core/buffer.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>

int main() try {
  constexpr int count = 1000;
  const auto gpu = fusedstep::Executor::cuda(cudaStreamPerThread);
  // Memory from cudaMalloc serves as well.
  const fusedstep::Buffer weights(gpu, "weights", count * sizeof(float));
  const fusedstep::Buffer gradients(gpu, "gradients", count * sizeof(float));
  std::vector<float> values(count, 1);
  gpu.upload(weights.as<float>(), values.data(), count * sizeof(float));
  gpu.upload(gradients.as<float>(), values.data(), count * sizeof(float));

  fusedstep::Optimizer optimizer(gpu, {{weights.as<float>(), count}}, "adamw",
                                 {.lr = 0.1, .weight_decay = 0});
  for (int step = 0; step < 5; ++step) optimizer.step({{gradients.as<float>(), count}});

  gpu.download(values.data(), weights.as<float>(), count * sizeof(float));  // Only this waits.
  std::printf("w = %.3f\n", static_cast<double>(values[0]));
} catch (const std::exception& error) {
  std::puts(error.what());  // Such as that there is no driver or no GPU.
  return 2;
}
