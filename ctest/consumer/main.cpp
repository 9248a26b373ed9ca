#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <vector>

#ifdef HAS_KOKKOS
#include <Kokkos_Core.hpp>
#endif

#include <fusedstep/comm/all_reduce.hpp>
#include <fusedstep/kernels/core/buffer.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>
#include <fusedstep/suite/checkpoint/checkpoint.hpp>
#include <fusedstep/suite/tune/rate_search.hpp>

namespace {

/// Takes one AdamW step on a gradient that is sent through the 1-bit codec.
void step(const fusedstep::Executor& executor, fusedstep::Tensor weights,
          fusedstep::Tensor gradients) {
  fusedstep::AllReduce all_reduce(executor, fusedstep::single_process_transport(), {1000},
                                  {.codec = "sign"});
  fusedstep::Optimizer optimizer(executor, {weights}, "adamw", {.lr = 0.1, .weight_decay = 0.5});
  all_reduce.run({gradients});
  optimizer.step({gradients});
}

/// Returns a weight of 1 after that step on a gradient of 1.
float weight_after_a_step() {
#ifdef HAS_KOKKOS
  const Kokkos::View<float*> weights("weights", 1000);
  const Kokkos::View<float*> gradients("gradients", 1000);
  Kokkos::deep_copy(weights, 1.0F);
  Kokkos::deep_copy(gradients, 1.0F);
  step(Kokkos::DefaultExecutionSpace(), weights, gradients);
  return Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), weights)(999);
#else
  std::vector<float> weights(1000, 1);
  std::vector<float> gradients(1000, 1);
  step(fusedstep::Executor::openmp(), {weights.data(), 1000}, {gradients.data(), 1000});
  return weights.back();
#endif
}

/// This program starts with subnormals flushed to zero, but the library must still keep them.
bool keeps_subnormals(const char* simd) {
  auto weight = std::bit_cast<float>(12);
  const auto gradient = std::bit_cast<float>(5);
  fusedstep::Optimizer(fusedstep::Executor::host({.simd = simd}), {{&weight, 1}}, "sgd", {.lr = 1})
      .step({{&gradient, 1}});
  return std::bit_cast<std::int32_t>(weight) == 7;
}

/// Returns whether the emulated GPU, which is a library of its own, finds the optimizer's kernels.
bool steps_on_the_emulator() {
  const auto gpu = fusedstep::Executor::emulated_gpu();
  const fusedstep::Buffer buffer(gpu, "weight and gradient", 2 * sizeof(float));
  float values[] = {3, 1};
  gpu.upload(buffer.as<float>(), values, sizeof values);
  fusedstep::Optimizer(gpu, {{buffer.as<float>(), 1}}, "sgd", {.lr = 1})
      .step({{buffer.as<float>() + 1, 1}});
  gpu.download(values, buffer.as<float>(), sizeof values);
  return values[0] == 2;
}

/// Searches a learning rate for the loss w^2 / 2. The search must leave the weight unchanged.
bool finds_a_rate() {
  float weight = 1;
  fusedstep::Optimizer optimizer(fusedstep::Executor::host(), {{&weight, 1}}, "sgd");
  const auto search = fusedstep::tune::find_rate(optimizer, [&] {
    const float gradient = weight;
    optimizer.step({{&gradient, 1}});
    return static_cast<double>(gradient * gradient / 2);
  });
  return search.lr > 0.01 && weight == 1;
}

#ifdef HAS_CHECKPOINTS
constexpr bool has_checkpoints = true;
#else
constexpr bool has_checkpoints = false;
#endif

/// Returns whether a checkpoint can be resumed, or the package says that it has no checkpoints.
bool resumes(const std::string& path) {
  if (fusedstep::checkpoint::hdf5_library().empty()) return !has_checkpoints;
  const auto transport = fusedstep::single_process_transport();
  float weight = 3;
  fusedstep::DistributedOptimizer optimizer(
      fusedstep::Optimizer(fusedstep::Executor::host(), {{&weight, 1}}, "adamw"), transport);
  std::filesystem::remove_all(path);
  fusedstep::checkpoint::Folder folder(path, transport);
  folder.save(1, optimizer);
  weight = 0;
  return has_checkpoints && folder.resume(optimizer) && weight == 3;
}

}  // namespace

int main([[maybe_unused]] int argc, char** argv) try {
#ifdef HAS_KOKKOS
  const Kokkos::ScopeGuard kokkos(argc, argv);
#endif
  const float weight = weight_after_a_step();
  const bool subnormals = keeps_subnormals("auto") && keeps_subnormals("portable");
  const bool resumed = resumes(std::string(argv[0]) + ".checkpoints");
  std::printf("weight %g, subnormals %s, checkpoint %s\n", static_cast<double>(weight),
              subnormals ? "kept" : "lost", resumed ? "fine" : "wrong");
  const bool stepped = std::abs(weight - 0.85F) < 1e-6F;
  return stepped && subnormals && resumed && finds_a_rate() && steps_on_the_emulator() ? 0 : 1;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
