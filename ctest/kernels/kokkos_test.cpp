// The library as a guest in a Kokkos program.
#include <Kokkos_Core.hpp>
#include <gmock/gmock.h>

#include <fusedstep/ctest/support/arrays.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/ctest/support/refusal.hpp>
#include <fusedstep/kernels/core/arena.hpp>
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

TEST_P(Steps, LaunchThreeKernelsAndAllocateNothingWhateverTheTensors) {
  namespace tools = Kokkos::Tools::Experimental;
  for (const int tensors : {1, 10'000}) {
    const std::vector<std::int64_t> sizes(tensors, 7);
    const Arena weights(executor(), "weights", sizes);
    const Arena gradients(executor(), "gradients", sizes);
    Optimizer optimizer(executor(), weights.tensors(), "adamw", {}, {.guard = true});
    optimizer.step(gradients.tensors());

    launches = allocations = 0;
    tools::set_begin_parallel_for_callback(
        [](const char*, std::uint32_t, std::uint64_t*) { ++launches; });
    tools::set_allocate_data_callback(
        [](Kokkos::Tools::SpaceHandle, const char*, const void*, std::uint64_t) { ++allocations; });
    optimizer.step(gradients.tensors());
    EXPECT_EQ(launches, 3);
    EXPECT_EQ(allocations, 0);
    const Buffer noticed(executor(), "noticed", 4);
    EXPECT_EQ(allocations, 1);
    tools::set_begin_parallel_for_callback(nullptr);
    tools::set_allocate_data_callback(nullptr);
  }
}

INSTANTIATE_TEST_SUITE_P(On, Steps, every_backend(), backend_name);

}  // namespace
}  // namespace fusedstep::test
