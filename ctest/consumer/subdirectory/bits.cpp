// Prints, for each instruction set, one hash of a few steps of every rule, storage and codec.
// Its own arithmetic is exact, so its flags cannot change what it gives the library. It needs no
// Kokkos.
#include <array>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <span>
#include <string>
#include <vector>

#include <fusedstep/comm/distributed_optimizer.hpp>
#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/core/convert.hpp>
#include <fusedstep/kernels/optim/schedule.hpp>

namespace {

using fusedstep::DataType;
using fusedstep::Tensor;

void fill(const fusedstep::Executor& executor, const Tensor& tensor, int salt) {
  std::vector<float> values(tensor.size());
  for (int i = 0; i < tensor.size(); ++i)
    values[i] = static_cast<float>((i * 37 + salt * 11) % 127 - 63) / 64;
  fusedstep::convert(executor, std::array{Tensor(values.data(), values.size())},
                     std::array{tensor});
}

void train(const fusedstep::Executor& executor, const char* rule, const char* codec, DataType type,
           DataType state, std::uint64_t& hash) {
  const fusedstep::Arena arena(executor, "weights", std::array<std::int64_t, 1>{1101}, type);
  const Tensor weights = arena.tensors()[0];
  fill(executor, weights, 0);
  fusedstep::DistributedOptimizer optimizer(
      fusedstep::Optimizer(executor, {weights}, rule, {.state = state}, {.clip_norm = 3}),
      fusedstep::single_process_transport(), {.exchange = {.codec = codec, .workers = 3}});
  for (int step = 0; step < 3; ++step) {
    optimizer.inner().set_lr(fusedstep::Schedule{0.1, 1, 7}.at(step));
    optimizer.minimize([&](int worker, std::span<const Tensor> gradients) {
      fill(executor, gradients[0], 1 + worker + 3 * step);
      return fusedstep::BatchSums{.samples = 1 + worker};
    });
  }
  for (const auto byte :
       std::span(static_cast<const std::uint8_t*>(weights.data()), weights.bytes()))
    hash = (hash ^ byte) * 0x100000001b3;
}

}  // namespace

int main() try {
  using enum DataType;
  for (const std::string_view name : fusedstep::available_simd()) {
    const std::string simd(name);
    const auto executor = fusedstep::Executor::openmp({.simd = simd});
    std::uint64_t hash = 0;
    for (const auto& [type, state] : {std::pair{f32, f32},
                                      {f32, int8},
                                      {f64, f64},
                                      {bf16, f32},
                                      {bf16, bf16},
                                      {bf16, int8},
                                      {f16, f32}}) {
      for (const char* rule : {"adam", "adamw", "sgd", "adagrad", "lion", "lamb"})
        train(executor, rule, "exact", type, state, hash);
      for (const char* codec : {"sign", "int4", "int8", "bf16", "f16", "fp8", "mxfp4"})
        train(executor, "adamw", codec, type, state, hash);
    }
    std::printf("%s %016llx\n", simd.c_str(), static_cast<unsigned long long>(hash));
  }
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
