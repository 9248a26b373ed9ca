#include <algorithm>

#include <fusedstep/comm/nccl_transport.hpp>
#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/core/serializer.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/job/devices.hpp>
#include <fusedstep/suite/job/gpu_survey.hpp>

#ifdef FUSEDSTEP_HAS_MPI
#include <fusedstep/comm/mpi/device_pointers.hpp>
#endif

namespace fusedstep::suite {
namespace {

/// What each rank tells the others about its device.
struct RankDevice {
  Device device;
  KernelLauncher launcher;
  bool is_cuda, has_nccl;
  bool has_cuda_aware_mpi = false;
};

/// Collective. NCCL is loaded only if all ranks have a GPU.
std::string find_nccl_obstacle(const Ranks& ranks, const std::vector<RankDevice>& devices,
                               const Executor& executor) {
  for (std::size_t rank = 0; rank < devices.size(); ++rank) {
    const std::string who = devices.size() > 1 ? fmt::format("rank {}", rank) : "this job";
    if (!devices[rank].has_nccl) return fmt::format("the build that {} runs has no NCCL", who);
    if (devices[rank].device == Device::cpu) return fmt::format("{} computes on a CPU", who);
  }
  return detail::nccl_obstacle_of_ranks(*ranks.transport(), executor);
}

/// Collective. Returns a warning if the ranks of a host are kept from each other's GPUs.
std::string find_isolated_gpus(const Ranks& ranks, const RankGpus& mine) {
  using Names = std::pair<std::string, std::string>;
  using Lists = std::pair<std::vector<std::string>, std::vector<std::string>>;
  const std::pair message(Names(mine.host, mine.used), Lists(mine.visible, mine.device_files));
  std::vector<RankGpus> all;
  for (const std::string& text : ranks.gather(detail::serialize(message))) {
    const auto [names, lists] = detail::deserialize<std::pair<Names, Lists>>(text);
    all.push_back({.host = names.first,
                   .used = names.second,
                   .visible = lists.first,
                   .device_files = lists.second});
  }
  return warn_of_isolation(all);
}

}  // namespace

DeviceChoice choose_device(const Ranks& ranks, const std::string& host, const std::string& devices,
                           const std::string& launcher) {
  const std::vector<std::string> hosts = ranks.gather(host);
  const auto local_rank = std::count(hosts.begin(), hosts.begin() + ranks.rank(), host);
  DeviceRequest request;
  GpuSurvey survey;
  ranks.run_or_fail_all([&] {
    request = device_request(devices, launcher, static_cast<int>(local_rank));
    survey = survey_gpus(request);
  });
  DeviceChoice choice =
      settle_device(*ranks.transport(), host, request, std::move(survey), gpu_opener(request));
  ranks.run_or_fail_all([&] {
    if (!choice.refusal.empty()) results::bad_input("{}", choice.refusal);
  });
  if (choice.gpu && !choice.uses_cuda) {  // Another rank has none, so "auto" is the CPU.
    close_gpu();
    choice.gpu.reset();
  }
  return choice;
}

DeviceChoice planned_choice(const std::string& devices, const std::string& launcher,
                            int local_rank) {
  const DeviceRequest request = device_request(devices, launcher, local_rank);
  const Device device = request.device.value_or(Device::cpu);
  return {.device = device,
          .launcher = device == Device::gpu ? request.built.for_gpu(request.launcher).value()
                                            : request.built.for_cpu(request.launcher)};
}

JobDevices gather_devices(const Ranks& ranks, const std::string& host, const DeviceChoice& choice,
                          const Executor& executor) {
  RankDevice mine{.device = choice.device,
                  .launcher = choice.launcher,
                  .is_cuda = detail::is_cuda(executor),
                  .has_nccl = !detail::nccl_build_version().empty()};
#ifdef FUSEDSTEP_HAS_MPI
  mine.has_cuda_aware_mpi = mine.is_cuda && ranks.size() > 1 && !ranks.always_stages() &&
                            detail::mpi_takes_cuda_pointers();
#endif
  const std::vector<RankDevice> devices = detail::gather(*ranks.transport(), mine);
  const std::optional<Gpu> gpu = mine.is_cuda ? std::optional(current_gpu()) : std::nullopt;

  const auto common_name = [&](auto member) {
    const bool alike = std::ranges::count(devices, mine.*member, member) == ranks.size();
    return std::string(alike ? to_string(mine.*member) : "mixed");
  };
  JobDevices summary{
      .kind = common_name(&RankDevice::device),
      .launcher = common_name(&RankDevice::launcher),
      .shared_gpu_warning = warn_of_sharing(ranks.gather(gpu ? gpu->label(host) : "")),
      .nccl_obstacle = find_nccl_obstacle(ranks, devices, executor),
      .any_emulated = std::ranges::count(devices, Device::emulated, &RankDevice::device) > 0};
  if (std::ranges::count(devices, true, &RankDevice::is_cuda) > 1) {
    summary.isolated_gpus_warning =
        find_isolated_gpus(ranks, {.host = host,
                                   .used = gpu ? gpu->id : "",
                                   .visible = choice.visible,
                                   .device_files = usable_device_files()});
  }
  summary.always_stages = ranks.always_stages() || !summary.isolated_gpus_warning.empty();
  // Within a host, both NCCL and a CUDA-aware MPI would map the other ranks' memory.
  if (!summary.isolated_gpus_warning.empty()) return summary;

  if (std::ranges::all_of(devices, &RankDevice::has_cuda_aware_mpi)) summary.transport = "mpi";
  // NCCL treats two MIG slices of one GPU as one device, so the ranks are compared by PCI address.
  const std::vector<std::string> boards = ranks.gather(gpu ? host + ' ' + gpu->bus : "");
  if (ranks.size() == 1 || !warn_of_sharing(boards).empty()) return summary;
  if (summary.nccl_obstacle.empty()) {
    summary.transport = "nccl";
  } else if (std::ranges::all_of(devices, &RankDevice::is_cuda) &&
             std::ranges::all_of(devices, &RankDevice::has_nccl)) {
    summary.nccl_warning = "warning: --transport auto does without NCCL: " + summary.nccl_obstacle;
  }
  return summary;
}

}  // namespace fusedstep::suite
