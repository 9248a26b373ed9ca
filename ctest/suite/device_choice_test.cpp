// The rules of --device and --kernel-launcher, on made-up builds and GPUs.
#include <gmock/gmock.h>

#include <fusedstep/ctest/comm/world.hpp>
#include <fusedstep/ctest/support/refusal.hpp>
#include <fusedstep/suite/job/device_choice.hpp>

namespace fusedstep::suite {
namespace {

using test::refusal_of;
using testing::HasSubstr;

constexpr BuiltLaunchers cpu_build{.kokkos = true};
constexpr BuiltLaunchers usual_build{.kokkos = true, .plain_cuda = true};
constexpr BuiltLaunchers build_without_kokkos{.plain_cuda = true};
constexpr BuiltLaunchers hip_build{.kokkos = true, .kokkos_gpu = true};
constexpr BuiltLaunchers cuda_kokkos_build{
    .kokkos = true, .kokkos_gpu = true, .kokkos_cuda = true, .plain_cuda = true};

GpuSurvey one_gpu(const std::string& fault = "") {
  return {.gpus = {{.name = "H100", .id = "a", .fault = fault}}, .has_gpu = true};
}

GpuSurvey no_driver() { return {.obstacle = "there is no driver"}; }

DeviceChoice settled(const std::string& device, const std::string& launcher,
                     const BuiltLaunchers& built, const GpuSurvey& survey,
                     const std::shared_ptr<Transport>& ranks = single_process_transport()) {
  return settle_device(*ranks, "node" + std::to_string(ranks->rank()),
                       device_request(device, launcher, 0, built), survey,
                       [](int /*number*/) { return ""; });
}

/// Returns the device and the launcher, and then the runtimes that the rank starts.
std::string in_short(const DeviceChoice& choice) {
  if (!choice.refusal.empty()) return choice.refusal;
  return std::string(to_string(choice.device)) + ' ' + std::string(to_string(choice.launcher)) +
         (choice.starts_kokkos ? " +Kokkos" : "") + (choice.uses_cuda ? " +CUDA" : "");
}

TEST(LauncherChoice, IsKokkosWhereverThatHasABackEnd) {
  EXPECT_EQ(in_short(settled("cpu", "auto", usual_build, {})), "cpu kokkos +Kokkos");
  EXPECT_EQ(in_short(settled("auto", "auto", usual_build, one_gpu())), "gpu plain +Kokkos +CUDA");
  EXPECT_EQ(in_short(settled("cpu", "auto", build_without_kokkos, {})), "cpu plain");
  EXPECT_EQ(in_short(settled("auto", "auto", build_without_kokkos, one_gpu())), "gpu plain +CUDA");
  EXPECT_EQ(in_short(settled("auto", "auto", cuda_kokkos_build, one_gpu())),
            "gpu kokkos +Kokkos +CUDA");
  EXPECT_EQ(in_short(settled("auto", "auto", hip_build, {.has_gpu = true, .kokkos_chooses = true})),
            "gpu kokkos +Kokkos");
}

TEST(LauncherChoice, IsPlainOnRequest) {
  EXPECT_EQ(in_short(settled("cpu", "plain", usual_build, {})), "cpu plain");
  EXPECT_EQ(in_short(settled("cpu", "plain", cuda_kokkos_build, {})), "cpu plain");
  EXPECT_EQ(in_short(settled("gpu", "plain", cuda_kokkos_build, one_gpu())), "gpu plain +CUDA");
}

TEST(LauncherChoice, StartsAKokkosWithCudaOnlyBesideAGpu) {
  const DeviceChoice beside = settled("cpu", "auto", cuda_kokkos_build, one_gpu());
  EXPECT_EQ(in_short(beside), "cpu kokkos +Kokkos +CUDA");
  EXPECT_EQ(beside.gpu, 0);
  EXPECT_EQ(in_short(settled("auto", "auto", cuda_kokkos_build, no_driver())), "cpu plain");
  EXPECT_THAT(settled("cpu", "kokkos", cuda_kokkos_build, no_driver()).refusal,
              HasSubstr("there is no driver. A Kokkos with CUDA needs one even so"));
}

TEST(LauncherChoice, NamesWhatTheBuildLacks) {
  const auto refusal = [](const char* device, const char* launcher, const BuiltLaunchers& built) {
    return refusal_of([&] { return device_request(device, launcher, 0, built); });
  };
  EXPECT_THAT(refusal("gpu", "auto", cpu_build), HasSubstr("no CUDA; build with nvcc on PATH"));
  EXPECT_THAT(refusal("gpu", "kokkos", usual_build), HasSubstr("Kokkos has no GPU back end"));
  EXPECT_THAT(refusal("gpu", "plain", hip_build), HasSubstr("no plain CUDA launcher"));
  EXPECT_THAT(refusal("cpu", "kokkos", build_without_kokkos), HasSubstr("FUSEDSTEP_KOKKOS=OFF"));
}

TEST(AutoDevice, WarnsOnlyOfAGpuThatIsPresent) {
  const DeviceChoice absent = settled("auto", "auto", usual_build, no_driver());
  EXPECT_EQ(in_short(absent), "cpu kokkos +Kokkos");
  EXPECT_EQ(absent.warning, "");
  EXPECT_EQ(absent.why_no_gpu, "there is no driver");
  const DeviceChoice unfit = settled("auto", "auto", usual_build, one_gpu("is too old"));
  EXPECT_EQ(in_short(unfit), "cpu kokkos +Kokkos");
  EXPECT_EQ(unfit.warning,
            "warning: --device auto takes the CPU, since there is no usable GPU on node0: GPU 0 "
            "(H100) is too old");
}

TEST(AutoDevice, IsTheSameOnAllRanks) {
  const auto world = test::world();
  const bool is_last = world->rank() == world->size() - 1;
  EXPECT_EQ(settled("auto", "auto", usual_build, one_gpu(), world).device, Device::gpu);

  const DeviceChoice choice =
      settled("auto", "auto", usual_build, is_last ? no_driver() : one_gpu(), world);
  EXPECT_EQ(in_short(choice), "cpu kokkos +Kokkos");
  if (world->size() > 1) {
    EXPECT_THAT(choice.warning, HasSubstr("on node" + std::to_string(world->size() - 1)));
  }

  // A rank that asks for its CPU has no say.
  const DeviceChoice beside = settled(is_last ? "cpu" : "auto", "auto", usual_build,
                                      is_last ? no_driver() : one_gpu(), world);
  EXPECT_EQ(beside.device, is_last ? Device::cpu : Device::gpu);
  EXPECT_EQ(beside.warning, "");
}

TEST(GpuDevice, IsNeverReplacedByTheCpu) {
  EXPECT_EQ(settled("gpu", "auto", usual_build, no_driver()).refusal,
            "there is no usable GPU on node0: there is no driver");
  EXPECT_EQ(settled("gpu", "auto", usual_build, one_gpu("has no kernels")).refusal,
            "there is no usable GPU on node0: GPU 0 (H100) has no kernels");
}

}  // namespace
}  // namespace fusedstep::suite
