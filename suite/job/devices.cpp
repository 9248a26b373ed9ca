#include <algorithm>
#include <array>
#include <cstdlib>

#include <fusedstep/comm/nccl_transport.hpp>
#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/job/devices.hpp>
#include <fusedstep/suite/job/gpu_choice.hpp>

#ifdef FUSEDSTEP_HAS_MPI
#include <fusedstep/comm/mpi/device_pointers.hpp>
#endif

namespace fusedstep::suite {
namespace {

bool kokkos_was_told_a_gpu() {
  constexpr std::array variables{"KOKKOS_DEVICE_ID", "KOKKOS_VISIBLE_DEVICES",
                                 "KOKKOS_MAP_DEVICE_ID_BY"};
  return std::ranges::any_of(variables,
                             [](const char* name) { return std::getenv(name) != nullptr; });
}

/// Reports bad input for a host without a usable GPU. A Kokkos with CUDA would abort there, even if
/// only the CPU is wanted.
[[noreturn]] void refuse_for_lack_of_gpu(Device device, const std::string& host,
                                         const std::string& reason) {
  results::bad_input("there is no usable GPU on {}: {}. {}", host, reason,
                     device == Device::gpu
                         ? "For the CPU, use a build whose Kokkos has no CUDA"
                         : "A Kokkos with CUDA needs one even so; use a build without");
}

/// What each rank tells the others about its device.
struct RankDevice {
  Device device;
  bool is_cuda, has_nccl;
  bool has_cuda_aware_mpi = false;
};

std::string find_nccl_obstacle(const std::vector<RankDevice>& devices) {
  for (std::size_t rank = 0; rank < devices.size(); ++rank) {
    const std::string who = devices.size() > 1 ? fmt::format("rank {}", rank) : "this job";
    if (!devices[rank].has_nccl) return fmt::format("the build that {} runs has no NCCL", who);
    if (devices[rank].device == Device::cpu) return fmt::format("{} computes on a CPU", who);
  }
  return "";
}

}  // namespace

DeviceChoice choose_device(const Ranks& ranks, const std::string& host, const std::string& names) {
  const std::vector<std::string> hosts = ranks.gather(host);
  const auto local_rank = std::count(hosts.begin(), hosts.begin() + ranks.rank(), host);
  DeviceChoice choice;
  std::vector<VisibleGpu> visible;
  ranks.run_or_fail_all([&] {
    choice.device = device_in(names, static_cast<int>(local_rank), has_gpu_backend());
    try {
      visible = visible_gpus();
    } catch (const std::runtime_error& error) {
      refuse_for_lack_of_gpu(choice.device, host, error.what());
    }
  });
  const bool chooses = needs_cuda_gpu() && !kokkos_was_told_a_gpu();
  if (!chooses) visible.clear();
  choice.gpu =
      choose_gpu(*ranks.transport(), host, choice.device == Device::gpu, visible, &open_gpu);
  ranks.run_or_fail_all([&] {
    if (chooses && !choice.gpu)
      refuse_for_lack_of_gpu(choice.device, host, explain_no_gpu(visible));
  });
  return choice;
}

JobDevices gather_devices(const Ranks& ranks, const std::string& host, Device device,
                          const Executor& executor) {
  RankDevice mine{
      .device = device, .is_cuda = detail::is_cuda(executor), .has_nccl = !nccl_library().empty()};
#ifdef FUSEDSTEP_HAS_MPI
  mine.has_cuda_aware_mpi = mine.is_cuda && ranks.size() > 1 && !ranks.always_stages() &&
                            detail::mpi_takes_cuda_pointers();
#endif
  const std::vector<RankDevice> devices = detail::gather(*ranks.transport(), mine);
  const std::optional<Gpu> gpu = mine.is_cuda ? current_gpu() : std::nullopt;

  const bool alike = std::ranges::count(devices, device, &RankDevice::device) == ranks.size();
  JobDevices summary{
      .kind = std::string(alike ? to_string(device) : "mixed"),
      .shared_gpu_warning = warn_of_sharing(ranks.gather(gpu ? gpu->label(host) : "")),
      .nccl_obstacle = find_nccl_obstacle(devices),
      .any_emulated = std::ranges::count(devices, Device::emulated, &RankDevice::device) > 0};
  if (std::ranges::all_of(devices, &RankDevice::has_cuda_aware_mpi)) summary.transport = "mpi";
  // NCCL treats two MIG slices of one GPU as one device, so the ranks are compared by PCI address.
  const std::vector<std::string> boards = ranks.gather(gpu ? host + ' ' + gpu->bus : "");
  if (ranks.size() > 1 && summary.nccl_obstacle.empty() && warn_of_sharing(boards).empty() &&
      std::ranges::all_of(devices, &RankDevice::is_cuda)) {
    summary.transport = "nccl";
  }
  return summary;
}

}  // namespace fusedstep::suite
