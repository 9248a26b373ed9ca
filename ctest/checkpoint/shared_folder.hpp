#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <unistd.h>

#include <fusedstep/ctest/comm/world.hpp>
#include <fusedstep/suite/checkpoint/checkpoint.hpp>

namespace fusedstep::test {

/// A test with a path that all ranks share, and at which there is nothing yet. It lies in the
/// working folder, which ranks on other nodes can see.
class WithSharedFolder : public testing::Test {
 protected:
  void TearDown() override {
    on_one_rank([&] { std::filesystem::remove_all(path); });
  }

  template <class Work>
  static void on_one_rank(const Work& work) {
    detail::gather(*world(), 0);
    if (world()->rank() == 0) work();
    detail::gather(*world(), 0);
  }

  /// Returns the step of each file in the folder.
  std::vector<std::int64_t> saved_steps() const {
    std::vector<std::int64_t> steps;
    detail::gather(*world(), 0);
    for (const std::string& file : checkpoint::list_files(path))
      steps.push_back(checkpoint::inspect(file).found.step);
    detail::gather(*world(), 0);
    return steps;
  }

  std::string path = "checkpoint test " + std::to_string(detail::gather(*world(), getpid())[0]);
};

/// Returns plain SGD with a rate of 1 on `weights`.
inline DistributedOptimizer sgd_on(std::vector<float>& weights, const Strategy& strategy = {},
                                   const std::shared_ptr<Transport>& transport = world()) {
  return {
      Optimizer(Executor::host(), {Tensor(weights.data(), std::ssize(weights))}, "sgd", {.lr = 1}),
      transport, strategy};
}

/// Returns a state with 2,000 more parameters, which have no arrays. That has it saved in a packed
/// file, unless their size is large.
inline StateDict padded_to_pack(StateDict state, std::int64_t size = 1) {
  state.parameters.reserve(state.parameters.size() + 2000);
  for (int i = 0; i < 2000; ++i)
    state.parameters.push_back({.name = "pad" + std::to_string(i), .shape = {size}, .size = size});
  return state;
}

/// Takes a step in which every local worker has the same `gradients`.
inline void step_with(DistributedOptimizer& optimizer, std::span<const Tensor> gradients) {
  optimizer.step(std::vector(optimizer.local_workers().count, WorkerBatch{gradients}));
}

inline void step_with(DistributedOptimizer& optimizer, const std::vector<float>& gradient) {
  step_with(optimizer, std::vector{Tensor(gradient.data(), std::ssize(gradient))});
}

}  // namespace fusedstep::test
