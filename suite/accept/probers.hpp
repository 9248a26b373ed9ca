#pragma once

#include <memory>
#include <string>
#include <vector>

#include <fusedstep/suite/accept/messages.hpp>
#include <fusedstep/suite/launch/launcher.hpp>

// The two ways to reach hosts.
namespace fusedstep::suite {

/// Gives each host and each pair a launch of its own, so that no failure spreads.
std::unique_ptr<Prober> launching_prober(std::vector<std::string> hosts, Launcher launcher,
                                         ProbeOrder order, Planted planted);

/// Where the ranks of a launched job are.
struct Roster {
  /// Collective.
  explicit Roster(const Ranks& ranks);

  std::vector<std::string> hosts;
  std::vector<int> host_of;  ///< By rank.
  /// By host: the first rank on each socket.
  std::vector<std::vector<int>> lanes;
  std::set<int> own_cpus;  ///< Of all ranks on this rank's host.
};

/// For rank 0 of a launched job. It gives orders to all ranks, of which the others `obey`.
class JobProber : public Prober {
 public:
  /// Has the others return `code`. Returns whether all ranks are left to end MPI together.
  virtual bool dismiss(ExitCode code) = 0;
};

std::unique_ptr<JobProber> job_prober(const Roster& roster, ProbeOrder order, Planted planted);

/// Returns the job's exit code. Throws if rank 0 is silent for `patience` seconds, unless that is
/// 0.
ExitCode obey(const Roster& roster, double patience);

}  // namespace fusedstep::suite
