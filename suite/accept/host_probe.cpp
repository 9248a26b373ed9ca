#include <algorithm>
#include <cstdlib>

#include <fmt/core.h>

#include <fusedstep/suite/accept/probes.hpp>
#include <fusedstep/suite/job/gpu_survey.hpp>
#include <fusedstep/suite/job/topology.hpp>

namespace fusedstep::suite {
namespace {

/// The process that probes one socket or GPU.
struct UnitLaunch {
  std::string name, kind;
  ProbeRequest request;
  Command command = {};  ///< Its CPUs and environment. The arguments are added later.
};

/// The units that are probed at the same time: all sockets, or all GPUs.
using UnitBatch = std::vector<UnitLaunch>;

UnitBatch socket_batch(const ProbeRequest& request, const std::set<int>& cpus) {
  const CpuTopology& topology = host_topology();
  UnitBatch batch;
  for (const auto& [socket, own] : topology.sockets_of(cpus)) {
    UnitLaunch& unit =
        batch.emplace_back(UnitLaunch{fmt::format("socket{}", socket), "socket", request});
    unit.request.job.device = "cpu";
    if (request.job.threads == 0)
      unit.request.job.threads = std::min(topology.count_cores(own), max_threads);
    unit.command = {.words = {},
                    .cpus = own,
                    .environment = {{"OMP_PLACES", "cores"}, {"OMP_PROC_BIND", "spread"}}};
  }
  return batch;
}

std::size_t count_gpus_to_probe(const DeviceRequest& asked) {
  if (!asked.seeks_gpu()) return asked.device == Device::emulated ? 1 : 0;
  if (!asked.built.for_gpu(asked.launcher)) return 0;
  const GpuSurvey survey = survey_gpus(asked);
  if (!survey.gpus.empty()) return survey.gpus.size();
  // Only CUDA can list the GPUs. With another back end, the one that Kokkos picks is probed. One is
  // also probed if --device insists on it or its driver fails, so that the host counts as silent.
  return asked.device || survey.has_gpu ? 1 : 0;
}

UnitBatch gpu_batch(const ProbeRequest& request, const std::set<int>& cpus) {
  const DeviceRequest asked = device_request(request.job.device, request.job.kernel_launcher, 0);
  const Device device = asked.device.value_or(Device::gpu);
  const std::size_t count = count_gpus_to_probe(asked);
  UnitBatch batch;
  for (std::size_t gpu = 0; gpu < count; ++gpu) {
    UnitLaunch& unit = batch.emplace_back(UnitLaunch{fmt::format("gpu{}", gpu), "gpu", request});
    unit.request.job.device = to_string(device);
    unit.request.job.tuning.simd = "auto";
    if (request.job.threads == 0)
      unit.request.job.threads = std::clamp(static_cast<int>(cpus.size() / count), 1, max_threads);
    unit.command = {.words = {}, .cpus = cpus, .environment = {{"OMP_PROC_BIND", "false"}}};
    if (count > 1) unit.command.environment["KOKKOS_DEVICE_ID"] = std::to_string(gpu);
  }
  return batch;
}

/// Reads a unit's result from its process. If that crashed or hung after it answered, the unit is
/// silent, unless its answer was `wrong`.
UnitResult unit_from(const UnitLaunch& launch, const ProcessResult& end, double timeout) {
  const std::optional<boost::json::value> answer = answer_in(end);
  UnitResult unit = answer ? host_result_from_json(*answer).units.at(0) : UnitResult{};
  if (!answer || !end.succeeded()) {
    ProcessResult without_answer = end;
    if (answer) without_answer.output.clear();
    unit.probe = worse_of(unit.probe, {results::Health::silent,
                                       without_answer.explain(timeout, "it gave no answer")});
  }
  unit.name = launch.name;
  unit.kind = launch.kind;
  return unit;
}

}  // namespace

std::optional<HostResult> probe_host(const ProbeRequest& request, const std::set<int>& cpus,
                                     const std::function<bool()>& should_stop) {
  std::vector<UnitBatch> batches{socket_batch(request, cpus), gpu_batch(request, cpus)};
  std::erase_if(batches, [](const UnitBatch& batch) { return batch.empty(); });
  const auto batch_count = static_cast<double>(batches.size());
  // A fifth of the time-out is left for the answer to reach the caller.
  const double timeout =
      request.job.timeout == 0 ? 0 : (request.seconds + 0.8 * request.job.timeout) / batch_count;
  HostResult host;
  for (UnitBatch& batch : batches) {
    std::vector<Command> commands;
    for (UnitLaunch& unit : batch) {
      unit.request.seconds /= batch_count;
      Command& command = commands.emplace_back(unit.command);
      command.words = probe_command_line("unit", unit.request);
      // Threads that busy-wait would be very slow if anything else runs on the host.
      if (std::getenv("OMP_WAIT_POLICY") == nullptr)
        command.environment["OMP_WAIT_POLICY"] = "passive";
    }
    const std::vector<ProcessResult> ends = run_processes(commands, timeout, should_stop);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (ends[i].termination != ProcessResult::Termination::stopped)
        host.units.push_back(unit_from(batch[i], ends[i], timeout));
    }
    if (std::ranges::count(ends, ProcessResult::Termination::stopped,
                           &ProcessResult::termination) == 0)
      continue;
    const bool any_wrong = std::ranges::any_of(host.units, [](const UnitResult& unit) {
      return unit.probe.health == results::Health::wrong;
    });
    return any_wrong ? std::optional(host) : std::nullopt;
  }
  return host;
}

}  // namespace fusedstep::suite
