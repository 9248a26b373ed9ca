#include <gtest/gtest.h>

#include <fusedstep/ctest/support/arrays.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>
#include <fusedstep/suite/bench/plain_cuda.hpp>

namespace fusedstep::test {
namespace {

class PlainCuda : public OnEveryBackend {};

TEST_P(PlainCuda, DoesTheSameWorkAsOurAdamW) {
  const Executor gpu = executor();
  if (!detail::is_cuda(gpu)) GTEST_SKIP() << "this GPU is not CUDA's";
  constexpr std::int64_t size = 5003;
  Arrays arrays(gpu);
  Random random(3);
  const Values first = random.values(size);
  const suite::FlatAdamW theirs{arrays.add(random.values(size)), arrays.add(first),
                                arrays.add(Values(size)), arrays.add(Values(size))};
  const Tensor ours = arrays.add(first);
  Optimizer optimizer(gpu, {ours}, "adamw");
  for (int step = 1; step <= 3; ++step) {
    optimizer.step({theirs.gradients});
    suite::plain_cuda_adamw(gpu, theirs, optimizer.settings(), step);
  }
  EXPECT_TRUE(same_bits(arrays.read(theirs.weights), arrays.read(ours)));
  EXPECT_TRUE(arrays.guards_intact());
}

INSTANTIATE_TEST_SUITE_P(On, PlainCuda, every_real_gpu_backend(), backend_name);

}  // namespace
}  // namespace fusedstep::test
