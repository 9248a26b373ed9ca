#include <cstdio>
#include <vector>

#include <fusedstep/kernels/optim/optimizer.hpp>

int main() {
  constexpr int count = 1000;
  std::vector<float> weights(count);
  std::vector<float> gradients(count);

  fusedstep::Optimizer optimizer(fusedstep::Executor::openmp(), {{weights.data(), count}}, "adamw",
                                 {.lr = 0.1, .weight_decay = 0});
  for (int step = 0; step < 200; ++step) {
    for (int i = 0; i < count; ++i) gradients[i] = 2 * (weights[i] - 3);
    optimizer.step({{gradients.data(), count}});
  }
  std::printf("w = %.3f\n", static_cast<double>(weights[0]));
}
