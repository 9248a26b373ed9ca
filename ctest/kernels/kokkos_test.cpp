// Tests of the library inside a user's Kokkos program: views, instances, launches and allocations.
#include <Kokkos_Core.hpp>
#include <gmock/gmock.h>

#include <fusedstep/ctest/support/arrays.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/ctest/support/refusal.hpp>
#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/optim/multi_tensor_adam.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>

namespace fusedstep::test {
namespace {

using testing::HasSubstr;

TEST(Views, AreUpdatedOnTheCallersInstance) {
  const Kokkos::DefaultExecutionSpace space;
  const Kokkos::View<float**> weights("weights", 3, 5);
  const Kokkos::View<float**> gradients("gradients", 3, 5);
  Kokkos::deep_copy(gradients, 2.0F);
  const Kokkos::View<const float**> read_only = gradients;
  ASSERT_EQ(Arrays(space).read(read_only), Values(15, 2.0F));
  Optimizer(space, {weights}, "sgd", {.lr = 0.25}).step({read_only});
  EXPECT_EQ(Arrays(space).read(weights), Values(15, -0.5F));
}

TEST(Views, HoldHalvesAsIntegersAndTheFlagOfMultiTensorAdam) {
  const Kokkos::DefaultExecutionSpace space;
  const Kokkos::View<std::uint16_t**> halves("halves", 4, 3);
  Kokkos::deep_copy(halves, std::uint16_t{0x3f80});
  auto* const first = halves.data();
  const auto part = [&](int index) {
    return std::vector<Tensor>{{first + 3 * index, DataType::bf16, 3}};
  };
  const Kokkos::View<int> flag("flag");
  const Tensor whole(halves, DataType::bf16);
  Kokkos::deep_copy(flag, 1);
  multi_tensor_adam(65536, flag, {part(0), part(1), part(2), part(3)}, 0.5, 0.5, 0.5, 0, 1, 1, 0,
                    0);
  EXPECT_EQ(Arrays(space).read(whole), Values(12, 1.0F));
  Kokkos::deep_copy(flag, 0);
  multi_tensor_adam(65536, flag, {part(0), part(1), part(2), part(3)}, 0.5, 0.5, 0.5, 0, 1, 1, 0,
                    0);
  EXPECT_EQ(Arrays(space).read(part(1)[0]), Values(3, 0.5F));
  EXPECT_THAT(refusal_of([&] { return Tensor(halves, DataType::f32); }),
              HasSubstr("a view of 2-byte values cannot hold f32"));
}

TEST(Views, MayComeInAnyListAndOneGroupInBraces) {
  const Kokkos::DefaultExecutionSpace space;
  const auto list = [] { return std::vector(1, Kokkos::View<float*>("values", 3)); };
  const auto g = list();
  const auto p = list();
  Kokkos::deep_copy(g[0], 1.0F);
  Optimizer(space, p, "sgd", {.lr = 1}).step(g);
  Optimizer(space, {{.params = {p[0]}}}, "sgd", {.lr = 2})
      .step({{g[0].data(), DataType::f32, g[0].size()}});
  multi_tensor_adam(2048, 0, {g, p, list(), list()}, 4, 0, 0, 0, 1, 1, 1, 0);
  EXPECT_EQ(Arrays(space).read(p[0]), Values(3, -7.0F));
}

TEST(Views, GiveTheirLayoutToTheirState) {
  const Executor executor = Executor::preferred();
  const Kokkos::View<float**, Kokkos::LayoutRight> right("right", 3, 5);
  const Kokkos::View<float**, Kokkos::LayoutLeft> left("left", 3, 5);
  const Optimizer first(executor, {left}, "lion");
  Optimizer second(executor, {{.params = {left}, .state = {first.state(0)}}}, "lion");
  second.load(first.save());
  EXPECT_THAT(refusal_of([&] { Optimizer(executor, {right}, "lion").load(first.save()); }),
              HasSubstr("is transposed against that parameter"));
}

TEST(Views, AreRefusedIfStridedOrTransposed) {
  const Kokkos::View<float**, Kokkos::LayoutRight> right("right", 3, 5);
  const Kokkos::View<float**, Kokkos::LayoutLeft> left("left", 3, 5);
  const auto column = Kokkos::subview(right, Kokkos::ALL, 1);
  const Executor executor = Executor::preferred();
  EXPECT_THAT(refusal_of([&] { return Optimizer(executor, {column}, "sgd"); }),
              HasSubstr("parameter 0 is a strided view"));
  EXPECT_THAT(refusal_of([&] { Optimizer(executor, {right}, "sgd").step({left}); }),
              HasSubstr("gradient 0 is transposed"));
}

TEST(Views, AreRefusedInMemoryThatTheDeviceCannotReach) {
  if (Executor::preferred().on_host()) GTEST_SKIP() << "there is no gpu here";
  const Kokkos::View<float*, Kokkos::HostSpace> on_host("host", 4);
  const Kokkos::View<float*> on_device("device", 4);
  EXPECT_THAT(refusal_of([&] { return Optimizer(Executor::preferred(), {on_host}, "sgd"); }),
              HasSubstr("parameter 0 is in memory that"));
  EXPECT_THAT(refusal_of([&] { Optimizer(Executor::host(), {on_host}, "sgd").step({on_device}); }),
              HasSubstr("gradient 0 is in memory that"));
}

class Steps : public OnEveryBackend {};

int launches = 0;
int allocations = 0;

/// Counts the launches and the allocations of `work`.
template <class Work>
std::pair<int, int> counted(const Executor& executor, const Work& work) {
  namespace tools = Kokkos::Tools::Experimental;
  executor.fence();
  launches = allocations = 0;
  tools::set_begin_parallel_for_callback(
      [](const char*, std::uint32_t, std::uint64_t*) { ++launches; });
  tools::set_allocate_data_callback(
      [](Kokkos::Tools::SpaceHandle, const char*, const void*, std::uint64_t) { ++allocations; });
  work();
  executor.fence();
  tools::set_begin_parallel_for_callback(nullptr);
  tools::set_allocate_data_callback(nullptr);
  return {launches, allocations};
}

TEST_P(Steps, LaunchAFixedNumberOfKernelsAndAllocateNothing) {
  ASSERT_EQ(counted(executor(), [] { return Buffer(executor(), "noticed", 4); }), std::pair(1, 1));
  for (const int tensors : {1, 10'000}) {
    const auto of_step = [&](DataType type, const char* rule, const RuleOptions& options,
                             const StepOptions& step) {
      const std::vector<std::int64_t> sizes(tensors, 7);
      const Arena weights(executor(), "weights", sizes, type);
      const Arena gradients(executor(), "gradients", sizes, type);
      Optimizer optimizer(executor(), weights.tensors(), rule, options, step);
      return counted(executor(), [&] {
        optimizer.set_lr(0.5);
        optimizer.step(gradients.tensors());
      });
    };
    const StepOptions whole{.clip_norm = 1, .dynamic_scale = DynamicScale{}};
    EXPECT_EQ(of_step(DataType::f32, "adamw", {}, {}), std::pair(2, 0));
    EXPECT_EQ(of_step(DataType::f32, "adamw", {}, {.guard = true}), std::pair(3, 0));
    EXPECT_EQ(of_step(DataType::f16, "adamw", {}, whole), std::pair(3, 0));
    EXPECT_EQ(of_step(DataType::bf16, "lion", {.state = DataType::int8}, whole), std::pair(3, 0));
    EXPECT_EQ(of_step(DataType::f64, "lamb", {}, whole), std::pair(5, 0));
  }
}

TEST(Planning, ShowsToolsNoneOfItsTrials) {
  const std::vector<std::int64_t> sizes(3, 7777);
  const Arena weights(Executor::host(), "weights", sizes);
  // No other test has this chunk size, so the first plan has trials to run.
  const Executor executor = Executor::host({.chunk_size = 4192});
  const auto plan = [&] { return Optimizer(executor, weights.tensors(), "adagrad"); };
  const std::pair with_trials = counted(executor, plan);
  EXPECT_EQ(with_trials, counted(executor, plan));
}

/// Kokkos's tools do not see the launches on a plain CUDA stream.
std::vector<std::string> backends_that_tools_see() {
  std::vector<std::string> all = all_backends();
  std::erase(all, "gpu");
  return all;
}

INSTANTIATE_TEST_SUITE_P(On, Steps, testing::ValuesIn(backends_that_tools_see()), backend_name);

}  // namespace
}  // namespace fusedstep::test
