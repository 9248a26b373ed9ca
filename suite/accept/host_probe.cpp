#include <algorithm>
#include <cstdlib>

#include <fmt/core.h>

#include <fusedstep/suite/accept/probes.hpp>
#include <fusedstep/suite/job/cpus.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

struct UnitLaunch {
  std::string name, kind;
  ProbeOrder order;
  Command command = {};  ///< All but the words.
};

/// Units that are checked at once.
using Wave = std::vector<UnitLaunch>;

Wave socket_wave(const ProbeOrder& order, const std::set<int>& cpus) {
  const CpuTopology topology;
  Wave wave;
  for (const auto& [socket, own] : topology.sockets_of(cpus)) {
    UnitLaunch& unit =
        wave.emplace_back(UnitLaunch{fmt::format("socket{}", socket), "socket", order});
    unit.order.job.device = "cpu";
    if (order.job.threads == 0)
      unit.order.job.threads = std::min(topology.count_cores(own), max_threads);
    unit.command = {{}, own, {{"OMP_PLACES", "cores"}, {"OMP_PROC_BIND", "spread"}}};
  }
  return wave;
}

Wave gpu_wave(const ProbeOrder& order, const std::set<int>& cpus) {
  const Device device = device_in(order.job.device, 0, has_gpu_backend());
  if (device == Device::cpu) return {};
  // Without CUDA's list, it is the one that Kokkos takes.
  std::size_t count = device == Device::gpu && needs_cuda_gpu() ? visible_gpus().size() : 1;
  // A GPU that was asked for by name is tried, and found silent, even if none is seen.
  if (count == 0 && folded(split(order.job.device, ",")[0]) != "auto") count = 1;
  Wave wave;
  for (std::size_t gpu = 0; gpu < count; ++gpu) {
    UnitLaunch& unit = wave.emplace_back(UnitLaunch{fmt::format("gpu{}", gpu), "gpu", order});
    unit.order.job.device = to_string(device);
    unit.order.job.tuning.simd = "auto";
    if (order.job.threads == 0)
      unit.order.job.threads = std::clamp(static_cast<int>(cpus.size() / count), 1, max_threads);
    unit.command = {{}, cpus, {{"OMP_PROC_BIND", "false"}}};
    if (count > 1) unit.command.environment["KOKKOS_DEVICE_ID"] = std::to_string(gpu);
  }
  return wave;
}

/// A process that crashes or hangs after its answer is silent too, unless that answer was wrong.
UnitProbed unit_from(const UnitLaunch& launch, const ProcessEnd& end, double timeout) {
  const std::optional<boost::json::value> answer = answer_in(end);
  UnitProbed unit = answer ? host_from(*answer).units.at(0) : UnitProbed{};
  if (!answer || !end.succeeded()) {
    ProcessEnd without_answer = end;
    if (answer) without_answer.output.clear();
    unit.probed = worse_of(unit.probed, {results::Health::silent,
                                         without_answer.explain(timeout, "it gave no answer")});
  }
  unit.name = launch.name;
  unit.kind = launch.kind;
  return unit;
}

}  // namespace

std::optional<HostProbed> probe_host(const ProbeOrder& order, const std::set<int>& cpus,
                                     const std::function<bool()>& give_up) {
  std::vector<Wave> waves{socket_wave(order, cpus), gpu_wave(order, cpus)};
  std::erase_if(waves, [](const Wave& wave) { return wave.empty(); });
  const auto shares = static_cast<double>(waves.size());
  // The rest of the time-out is for the answer to get back.
  const double timeout =
      order.job.timeout == 0 ? 0 : (order.seconds + 0.8 * order.job.timeout) / shares;
  HostProbed host;
  for (Wave& wave : waves) {
    std::vector<Command> commands;
    for (UnitLaunch& unit : wave) {
      unit.order.seconds /= shares;
      Command& command = commands.emplace_back(unit.command);
      command.words = probe_words("unit", unit.order);
      // Threads that spin would crawl beside anything else that runs on the host.
      if (std::getenv("OMP_WAIT_POLICY") == nullptr)
        command.environment["OMP_WAIT_POLICY"] = "passive";
    }
    const std::vector<ProcessEnd> ends = run_processes(commands, timeout, give_up);
    for (std::size_t i = 0; i < wave.size(); ++i) {
      if (ends[i].way != ProcessEnd::Way::stopped)
        host.units.push_back(unit_from(wave[i], ends[i], timeout));
    }
    if (std::ranges::count(ends, ProcessEnd::Way::stopped, &ProcessEnd::way) == 0) continue;
    const bool any_wrong = std::ranges::any_of(host.units, [](const UnitProbed& unit) {
      return unit.probed.health == results::Health::wrong;
    });
    return any_wrong ? std::optional(host) : std::nullopt;
  }
  return host;
}

}  // namespace fusedstep::suite
