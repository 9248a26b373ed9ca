#include <algorithm>
#include <filesystem>

#include <fusedstep/results/scratch.hpp>
#include <fusedstep/suite/accept/probers.hpp>

namespace fusedstep::suite {
namespace {

namespace fs = std::filesystem;
using results::HostPair;
using results::Probed;

/// Copies of mpirun that share a temporary folder remove it under each other.
class LauncherFolders {
 public:
  LauncherFolders() {
    std::error_code unusable;
    std::string path = fs::temp_directory_path(unusable) / "fusedstep-XXXXXX";
    if (!unusable && mkdtemp(path.data()) != nullptr) folder_.emplace(path);
  }

  void give_one(Command& command) {
    if (!folder_) return;
    const fs::path own = fs::path(folder_->path()) / std::to_string(given_++);
    if (std::error_code unusable; fs::create_directory(own, unusable))
      command.environment["TMPDIR"] = own;
  }

 private:
  std::optional<results::ScratchPath> folder_;
  int given_ = 0;
};

class LaunchingProber final : public Prober {
 public:
  LaunchingProber(std::vector<std::string> hosts, Launcher launcher, ProbeOrder order,
                  Planted planted)
      : hosts_(std::move(hosts)),
        launcher_(std::move(launcher)),
        order_(std::move(order)),
        planted_(planted),
        units_(hosts_.size()) {}

  std::map<int, HostProbed> check(const std::vector<int>& hosts, double seconds) override {
    std::map<int, HostProbed> all = ask_hosts("host", hosts, seconds);
    for (const auto& [host, answer] : all) {
      units_[host].clear();
      // A GPU that is silent would take the exchanges of its host with it.
      for (const UnitProbed& unit : answer.units) ++units_[host][unit.kind];
      if (std::ranges::any_of(answer.units, [](const UnitProbed& unit) {
            return unit.probed.health != results::Health::fine;
          }))
        units_[host].erase("gpu");
    }
    return all;
  }

  std::map<HostPair, Probed> exchange(const Round& round, double seconds) override {
    std::map<HostPair, Probed> all = ask_pairs("link", "socket", round, seconds);
    Round with_gpus;
    for (const auto& [pair, probed] : all) {
      if (probed.health == results::Health::fine && common(pair, "gpu") > 0)
        with_gpus.push_back(pair);
    }
    for (const auto& [pair, probed] : ask_pairs("gpus", "gpu", with_gpus, 0))
      all[pair] = worse_of(all[pair], probed);
    return all;
  }

  std::map<int, std::string> call_roll(const std::vector<int>& hosts) override {
    std::map<int, std::string> silent;
    for (const auto& [host, answer] : ask_hosts("roll", hosts, 0)) {
      if (!answer.silence.empty()) silent[host] = answer.silence;
    }
    return silent;
  }

  bool was_stopped() const override { return stop_was_signalled(); }

 private:
  int common(HostPair pair, const std::string& kind) {
    return std::min(units_[pair.first][kind], units_[pair.second][kind]);
  }

  Command command_for(const std::vector<std::string>& hosts, int ranks_each,
                      const std::string& kind, const ProbeOrder& order) const {
    Command command = launcher_.prefix_on(hosts, ranks_each);
    std::ranges::copy(probe_words(kind, order), std::back_inserter(command.words));
    command.environment["OMP_PROC_BIND"] = "false";  // Probes bind themselves.
    return command;
  }

  std::vector<ProcessEnd> launch(std::vector<Command> commands, double timeout) const {
    if (stop_was_signalled()) return {commands.size(), ProcessEnd{ProcessEnd::Way::stopped}};
    LauncherFolders folders;
    for (Command& command : commands) {
      if (!launcher_.is_srun()) folders.give_one(command);
    }
    return run_processes(commands, timeout);
  }

  /// Why a launch has failed, if it has. One that crashes or hangs after its answer has failed too.
  std::optional<std::string> failure_of(const ProcessEnd& end, bool answered,
                                        double timeout) const {
    if (end.way == ProcessEnd::Way::stopped || (answered && end.succeeded())) return std::nullopt;
    ProcessEnd without_answer = end;
    if (answered) without_answer.output.clear();
    return launcher_.explain(without_answer, timeout, "it gave no answer");
  }

  std::map<int, HostProbed> ask_hosts(const std::string& kind, const std::vector<int>& hosts,
                                      double seconds) const {
    std::vector<Command> commands;
    commands.reserve(hosts.size());
    for (const int host : hosts)
      commands.push_back(
          command_for({hosts_[host]}, 1, kind, planted_.for_host(order_, host, seconds)));
    const double timeout = planted_.for_host(order_, -1, seconds).patience();
    const std::vector<ProcessEnd> ends = launch(std::move(commands), timeout);
    std::map<int, HostProbed> all;
    for (std::size_t i = 0; i < ends.size(); ++i) {
      const auto answer = answer_in(ends[i]);
      if (answer) all[hosts[i]] = host_from(*answer);
      if (const auto failure = failure_of(ends[i], answer.has_value(), timeout))
        all[hosts[i]].silence = *failure;
    }
    return all;
  }

  std::map<HostPair, Probed> ask_pairs(const std::string& kind, const std::string& unit,
                                       const Round& round, double seconds) {
    const ProbeOrder order = planted_.for_host(order_, -1, seconds);
    std::vector<Command> commands;
    for (const HostPair& pair : round) {
      commands.push_back(command_for({hosts_[pair.first], hosts_[pair.second]},
                                     std::max(common(pair, unit), 1), kind, order));
    }
    const std::vector<ProcessEnd> ends = launch(std::move(commands), order.patience());
    std::map<HostPair, Probed> all;
    for (std::size_t i = 0; i < ends.size(); ++i) {
      const auto answer = answer_in(ends[i]);
      if (answer) all[round[i]] = probed_from(*answer);
      if (const auto failure = failure_of(ends[i], answer.has_value(), order.patience()))
        all[round[i]] = worse_of(all[round[i]], {results::Health::silent, *failure});
    }
    return all;
  }

  std::vector<std::string> hosts_;
  Launcher launcher_;
  ProbeOrder order_;
  Planted planted_;
  std::vector<std::map<std::string, int>> units_;  ///< By host and kind.
};

}  // namespace

std::unique_ptr<Prober> launching_prober(std::vector<std::string> hosts, Launcher launcher,
                                         ProbeOrder order, Planted planted) {
  return std::make_unique<LaunchingProber>(std::move(hosts), std::move(launcher), std::move(order),
                                           planted);
}

}  // namespace fusedstep::suite
