#include <cstdio>

#include <Kokkos_Core.hpp>

#include <fusedstep/kernels/optim/optimizer.hpp>

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  const Kokkos::DefaultExecutionSpace space;
  const Kokkos::View<float*> weights("weights", 1000);
  const Kokkos::View<float*> gradients("gradients", 1000);

  fusedstep::Optimizer optimizer(space, {weights}, "adamw", {.lr = 0.1, .weight_decay = 0});
  for (int step = 0; step < 200; ++step) {
    Kokkos::parallel_for(  // The gradient of (w - 3)^2.
        Kokkos::RangePolicy(space, 0, 1000),
        KOKKOS_LAMBDA(std::int64_t i) { gradients(i) = 2 * (weights(i) - 3); });
    optimizer.step({gradients});
  }
  const auto result = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), weights);
  std::printf("w = %.3f\n", static_cast<double>(result(0)));
}
