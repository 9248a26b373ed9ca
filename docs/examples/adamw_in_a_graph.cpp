// Captures one step in a CUDA graph, and replays it under a falling learning rate.
#include <cstdio>
#include <stdexcept>
#include <vector>

#include <cuda_runtime_api.h>

#include <fusedstep/kernels/core/buffer.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>

static void check(cudaError_t code) {
  if (code != cudaSuccess) throw std::runtime_error(cudaGetErrorString(code));
}

int main() try {
  constexpr int count = 1000;
  cudaStream_t stream = cudaStreamPerThread;
  const auto gpu = fusedstep::Executor::cuda(stream);
  const fusedstep::Buffer weights(gpu, "weights", count * sizeof(float));
  const fusedstep::Buffer gradients(gpu, "gradients", count * sizeof(float));
  std::vector<float> values(count, 1);
  gpu.upload(weights.as<float>(), values.data(), count * sizeof(float));
  gpu.upload(gradients.as<float>(), values.data(), count * sizeof(float));
  fusedstep::Optimizer optimizer(gpu, {{weights.as<float>(), count}}, "adamw", {.weight_decay = 0},
                                 {.guard = true});

  cudaGraph_t graph = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  // Your forward and backward pass would go here.
  const fusedstep::StepResult result = optimizer.step({{gradients.as<float>(), count}});
  check(cudaStreamEndCapture(stream, &graph));
  cudaGraphExec_t step = nullptr;
  check(cudaGraphInstantiateWithFlags(&step, graph, 0));

  for (const double lr : {0.3, 0.2, 0.1}) {
    optimizer.set_lr(lr);
    check(cudaGraphLaunch(step, stream));
  }
  std::printf("the last step was %s\n", result.skipped() ? "skipped" : "taken");  // This waits.

  gpu.download(values.data(), weights.as<float>(), count * sizeof(float));
  std::printf("w = %.3f\n", static_cast<double>(values[0]));
  check(cudaGraphExecDestroy(step));
  check(cudaGraphDestroy(graph));
} catch (const std::exception& error) {
  std::puts(error.what());
  return 2;
}
