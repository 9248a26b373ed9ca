#include <algorithm>
#include <filesystem>

#include <fusedstep/results/scratch.hpp>
#include <fusedstep/suite/accept/probe_runners.hpp>

namespace fusedstep::suite {
namespace {

namespace fs = std::filesystem;
using results::HostPair;
using results::ProbeResult;

/// Gives each launch its own TMPDIR. Copies of mpirun that use the same one delete each other's
/// files.
class LauncherFolders {
 public:
  LauncherFolders() {
    std::error_code unusable;
    std::string path = fs::temp_directory_path(unusable) / "fusedstep-XXXXXX";
    if (!unusable && mkdtemp(path.data()) != nullptr) folder_.emplace(path);
  }

  void assign_to(Command& command) {
    if (!folder_) return;
    const fs::path own = fs::path(folder_->path()) / std::to_string(given_++);
    if (std::error_code unusable; fs::create_directory(own, unusable))
      command.environment["TMPDIR"] = own;
  }

 private:
  std::optional<results::ScratchPath> folder_;
  int given_ = 0;
};

class LaunchingProbeRunner final : public ProbeRunner {
 public:
  LaunchingProbeRunner(std::vector<std::string> hosts, Launcher launcher, ProbeRequest request,
                       PlantedFaults planted)
      : hosts_(std::move(hosts)),
        launcher_(std::move(launcher)),
        request_(std::move(request)),
        planted_(planted),
        units_(hosts_.size()) {}

  std::map<int, HostResult> check(const std::vector<int>& hosts, double seconds) override {
    std::map<int, HostResult> all = launch_on_hosts("host", hosts, seconds);
    for (const auto& [host, answer] : all) {
      units_[host].clear();
      // The GPUs' links are probed only if all of the host's units are fine, since a bad GPU would
      // fail the host's links too.
      for (const UnitResult& unit : answer.units) ++units_[host][unit.kind];
      if (std::ranges::any_of(answer.units, [](const UnitResult& unit) {
            return unit.probe.health != results::Health::fine;
          }))
        units_[host].erase("gpu");
    }
    return all;
  }

  std::map<HostPair, ProbeResult> exchange(const Round& round, double seconds) override {
    std::map<HostPair, ProbeResult> all = launch_on_pairs("link", "socket", round, seconds);
    Round with_gpus;
    for (const auto& [pair, probe] : all) {
      if (probe.health == results::Health::fine && common(pair, "gpu") > 0)
        with_gpus.push_back(pair);
    }
    for (const auto& [pair, probe] : launch_on_pairs("gpus", "gpu", with_gpus, 0))
      all[pair] = worse_of(all[pair], probe);
    return all;
  }

  std::map<int, std::string> ping(const std::vector<int>& hosts) override {
    std::map<int, std::string> silent;
    for (const auto& [host, answer] : launch_on_hosts("ping", hosts, 0)) {
      if (!answer.silent_reason.empty()) silent[host] = answer.silent_reason;
    }
    return silent;
  }

  bool was_stopped() const override { return stop_was_signalled(); }

 private:
  /// Returns how many units of this kind both hosts have.
  int common(HostPair pair, const std::string& kind) {
    return std::min(units_[pair.first][kind], units_[pair.second][kind]);
  }

  Command command_for(const std::vector<std::string>& hosts, int ranks_each,
                      const std::string& kind, const ProbeRequest& request) const {
    Command command = launcher_.prefix_on(hosts, ranks_each);
    std::ranges::copy(probe_command_line(kind, request), std::back_inserter(command.words));
    command.environment["OMP_PROC_BIND"] = "false";  // Probes bind themselves.
    return command;
  }

  std::vector<ProcessResult> launch(std::vector<Command> commands, double timeout) const {
    if (stop_was_signalled())
      return {commands.size(), ProcessResult{ProcessResult::Termination::stopped}};
    LauncherFolders folders;
    for (Command& command : commands) {
      if (!launcher_.is_srun()) folders.assign_to(command);
    }
    return run_processes(commands, timeout);
  }

  /// Returns why a launch failed, if it did. One that crashes or hangs after its answer has failed
  /// too.
  std::optional<std::string> failure_of(const ProcessResult& end, bool answered,
                                        double timeout) const {
    if (end.termination == ProcessResult::Termination::stopped || (answered && end.succeeded()))
      return std::nullopt;
    ProcessResult without_answer = end;
    if (answered) without_answer.output.clear();
    return launcher_.explain(without_answer, timeout, "it gave no answer");
  }

  std::map<int, HostResult> launch_on_hosts(const std::string& kind, const std::vector<int>& hosts,
                                            double seconds) const {
    std::vector<Command> commands;
    commands.reserve(hosts.size());
    for (const int host : hosts)
      commands.push_back(
          command_for({hosts_[host]}, 1, kind, planted_.for_host(request_, host, seconds)));
    const double timeout = planted_.for_host(request_, -1, seconds).answer_timeout();
    const std::vector<ProcessResult> ends = launch(std::move(commands), timeout);
    std::map<int, HostResult> all;
    for (std::size_t i = 0; i < ends.size(); ++i) {
      const auto answer = answer_in(ends[i]);
      if (answer) all[hosts[i]] = host_result_from_json(*answer);
      if (const auto failure = failure_of(ends[i], answer.has_value(), timeout))
        all[hosts[i]].silent_reason = *failure;
    }
    return all;
  }

  std::map<HostPair, ProbeResult> launch_on_pairs(const std::string& kind, const std::string& unit,
                                                  const Round& round, double seconds) {
    const ProbeRequest request = planted_.for_host(request_, -1, seconds);
    std::vector<Command> commands;
    for (const HostPair& pair : round) {
      commands.push_back(command_for({hosts_[pair.first], hosts_[pair.second]},
                                     std::max(common(pair, unit), 1), kind, request));
    }
    const std::vector<ProcessResult> ends = launch(std::move(commands), request.answer_timeout());
    std::map<HostPair, ProbeResult> all;
    for (std::size_t i = 0; i < ends.size(); ++i) {
      const auto answer = answer_in(ends[i]);
      if (answer) all[round[i]] = probe_result_from_json(*answer);
      if (const auto failure = failure_of(ends[i], answer.has_value(), request.answer_timeout()))
        all[round[i]] = worse_of(all[round[i]], {results::Health::silent, *failure});
    }
    return all;
  }

  std::vector<std::string> hosts_;
  Launcher launcher_;
  ProbeRequest request_;
  PlantedFaults planted_;
  /// The number of units, by host and kind.
  std::vector<std::map<std::string, int>> units_;
};

}  // namespace

std::unique_ptr<ProbeRunner> make_launching_runner(std::vector<std::string> hosts,
                                                   Launcher launcher, ProbeRequest request,
                                                   PlantedFaults planted) {
  return std::make_unique<LaunchingProbeRunner>(std::move(hosts), std::move(launcher),
                                                std::move(request), planted);
}

}  // namespace fusedstep::suite
