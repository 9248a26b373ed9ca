#pragma once

#include <optional>
#include <string>
#include <vector>

#include <fusedstep/suite/job/device_names.hpp>
#include <fusedstep/suite/job/gpu_choice.hpp>
#include <fusedstep/suite/job/kernel_launcher.hpp>

// The rules by which `--device` and `--kernel-launcher` give each rank a device and a launcher.
// Nothing here calls CUDA, so the rules can be tested on made-up GPUs.
namespace fusedstep::suite {

/// What the flags ask of one rank. An empty member stands for "auto".
struct DeviceRequest {
  std::optional<Device> device;
  std::optional<KernelLauncher> launcher;
  BuiltLaunchers built;

  /// Returns whether the rank would compute on a GPU if it had one.
  bool seeks_gpu() const { return device.value_or(Device::gpu) == Device::gpu; }
  /// Returns whether the rank would start a Kokkos with CUDA, which opens a GPU on any device.
  bool kokkos_needs_gpu() const {
    return built.kokkos_cuda && built.for_cpu(launcher) == KernelLauncher::kokkos;
  }
};

/// Returns the request of the rank that is number `local_rank` on its host.
/// @param devices The value of `--device`.
/// @param launcher The value of `--kernel-launcher`.
/// @throws std::invalid_argument for an unknown name, or for what the build lacks.
DeviceRequest device_request(const std::string& devices, const std::string& launcher,
                             int local_rank,
                             const BuiltLaunchers& built = BuiltLaunchers::of_this_build());

/// What a rank has found out about its GPUs, before it opens one.
struct GpuSurvey {
  std::vector<VisibleGpu> gpus = {};
  /// Why `gpus` is empty, if it is.
  std::string obstacle = {};
  /// Whether the rank has a GPU, be it usable or not.
  bool has_gpu = false;
  /// Whether Kokkos chooses and opens the GPU, as it does for HIP or if its variables name one.
  bool kokkos_chooses = false;
};

/// The device that this rank computes on, and how.
struct DeviceChoice {
  Device device = Device::cpu;
  KernelLauncher launcher = KernelLauncher::kokkos;
  /// CUDA's number of the GPU that has been opened for this rank.
  std::optional<int> gpu = {};
  /// Whether the rank computes on a CUDA device, or has one because Kokkos needs it.
  bool uses_cuda = false;
  bool starts_kokkos = false;
  /// The UUIDs of all GPUs that the rank can see.
  std::vector<std::string> visible = {};
  /// Why the rank has no usable GPU, or empty if it has one.
  std::string why_no_gpu = {};
  /// Why the request cannot be met, or empty if it can.
  std::string refusal = {};
  /// Says why "auto" has left GPUs unused, if it has. It is the same on all ranks.
  std::string warning = {};
};

/// Chooses this rank's device and launcher, and opens its GPU. The ranks that ask for "auto" take
/// GPUs if each of them has one that works, and otherwise they all take their CPUs. The call is
/// collective.
DeviceChoice settle_device(Transport& transport, const std::string& host,
                           const DeviceRequest& request, GpuSurvey survey, const OpenGpu& open);

}  // namespace fusedstep::suite
