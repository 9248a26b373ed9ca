// Usage: mpirun -n RANKS training_loop FOLDER STEPS
#include <cstdio>
#include <exception>
#include <string>
#include <vector>

#include <Kokkos_Core.hpp>
#include <mpi.h>

#include <fusedstep/comm/mpi_transport.hpp>
#include <fusedstep/suite/checkpoint/checkpoint.hpp>

namespace {

void train(const std::string& path, std::int64_t steps) {
  constexpr int count = 4096;
  std::vector<float> weights(count);
  const auto transport = fusedstep::shared_window_transport(MPI_COMM_WORLD);
  // The four workers define the result, however many ranks they are dealt to.
  fusedstep::DistributedOptimizer optimizer(
      fusedstep::Optimizer(Kokkos::DefaultHostExecutionSpace(), {{weights.data(), count}}, "adamw",
                           {.lr = 0.02}),
      transport, {.exchange = {.codec = "sign", .workers = 4}});

  // A worker's gradient of its own squared error.
  const auto backward = [&](int worker, std::span<const fusedstep::Tensor> gradients) {
    auto* const gradient = static_cast<float*>(gradients[0].data());
    double loss = 0;
    for (int i = 0; i < count; ++i) {
      gradient[i] = weights[i] - static_cast<float>(i % 3 + worker) / 4;
      loss += static_cast<double>(gradient[i] * gradient[i]) / count;
    }
    return fusedstep::BatchSums{.samples = 1, .loss = loss};
  };

  fusedstep::checkpoint::Folder folder(path, transport);
  const auto found = folder.resume(optimizer);
  for (std::int64_t step = found ? found->step + 1 : 1; step <= steps; ++step) {
    optimizer.minimize(backward);
    if (step % 50 != 0) continue;
    folder.save(step, optimizer);
    if (transport->rank() == 0) std::printf("step %ld: loss %.17g\n", step, optimizer.last().loss);
  }
}

}  // namespace

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  try {
    const Kokkos::ScopeGuard kokkos(argc, argv);
    train(argc > 1 ? argv[1] : "saved", argc > 2 ? std::stol(argv[2]) : 200);
  } catch (const std::exception& error) {
    std::puts(error.what());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
}
