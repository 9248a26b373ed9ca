#include <algorithm>
#include <array>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/build_info.hpp>
#include <fusedstep/suite/job/device_names.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

/// A device for which Kokkos has no back end: the start of what users type, and its full name.
struct ForeignDevice {
  std::string_view word, name;
};

constexpr auto foreign_devices = std::to_array<ForeignDevice>({{"ascend", "an Ascend NPU"},
                                                               {"cann", "an Ascend NPU"},
                                                               {"npu", "an NPU, such as Ascend"},
                                                               {"tpu", "a TPU"},
                                                               {"hpu", "a Gaudi HPU"},
                                                               {"gaudi", "a Gaudi HPU"},
                                                               {"ipu", "an IPU"},
                                                               {"fpga", "an FPGA"},
                                                               {"mps", "Apple's GPU"},
                                                               {"metal", "Apple's GPU"}});
constexpr auto gpu_words = std::to_array<std::string_view>({"gpu", "cuda", "hip", "rocm", "sycl"});

std::optional<Device> device_named(const std::string& name) {
  if (name == "cpu") return Device::cpu;
  if (name == "gpu") return Device::gpu;
  if (name == "emulated") return Device::emulated;
  if (name == "auto") return std::nullopt;
  for (const ForeignDevice& foreign : foreign_devices) {
    if (!name.starts_with(foreign.word)) continue;
    results::bad_input("--device {}: Kokkos has no back end for {}, so fusedstep cannot run on one",
                       name, foreign.name);
  }
  const bool means_gpu =
      std::ranges::any_of(gpu_words, [&](std::string_view word) { return name.starts_with(word); });
  results::bad_input(
      "unknown device '{}'; choose from cpu, gpu, auto, emulated{}", name,
      means_gpu ? ". Each rank is given a GPU; CUDA_VISIBLE_DEVICES narrows the choice" : "");
}

}  // namespace

std::string_view to_string(Device device) {
  constexpr auto names = std::to_array<std::string_view>({"cpu", "gpu", "emulated"});
  return names.at(static_cast<std::size_t>(device));
}

std::optional<Device> device_in(const std::string& names, int local_rank) {
  std::vector<std::optional<Device>> devices;
  for (const std::string_view name : split(names, ","))
    devices.push_back(device_named(normalized_name(name)));
  return devices[std::min<std::size_t>(local_rank, devices.size() - 1)];
}

std::vector<BackendStatus> backend_statuses(std::string_view kokkos_backends, bool has_nccl) {
  const auto status = [](bool present, std::string_view standing) {
    return fmt::format("{}; {}", present ? "in this build" : "not in this build", standing);
  };
  const auto has = [&](std::string_view name) {
    return kokkos_backends.find(name) != std::string_view::npos;
  };
  return {{"CPU", status(true, "tuned and tested")},
          {"CUDA",
           status(!build::cuda.empty(), "compiled, linked and emulated, but never run on a GPU")},
          {"NCCL", status(has_nccl, "loaded on demand; tested against a stand-in, but never run")},
          {"HIP", status(has("HIP"), "gets the plain kernels, untested")},
          {"SYCL", status(has("SYCL"), "gets the plain kernels, untested")},
          {"others", "refused: Kokkos has no back end for an Ascend NPU, a TPU and their like"}};
}

}  // namespace fusedstep::suite
