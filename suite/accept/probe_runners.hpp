#pragma once

#include <memory>
#include <string>
#include <vector>

#include <fusedstep/suite/accept/messages.hpp>
#include <fusedstep/suite/launch/launcher.hpp>

// The two implementations of `ProbeRunner`: one starts its own launches, and one runs inside an MPI
// job.
namespace fusedstep::suite {

/// Returns a runner that starts a separate launch for each host and each pair, so that a lost host
/// affects no other.
std::unique_ptr<ProbeRunner> make_launching_runner(std::vector<std::string> hosts,
                                                   Launcher launcher, ProbeRequest request,
                                                   PlantedFaults planted);

/// The hosts and sockets on which the ranks of a job run.
struct RankLayout {
  /// All ranks must construct it together.
  explicit RankLayout(const Ranks& ranks);

  std::vector<std::string> hosts;
  std::vector<int> host_of;  ///< Each rank's index in `hosts`.
  /// For each host, the first rank on each of its sockets.
  std::vector<std::vector<int>> socket_ranks;
  std::set<int> own_cpus;  ///< The CPUs of all ranks on this rank's host.
};

/// The runner on rank 0 of an MPI job. It sends requests to the other ranks, which run
/// `serve_probe_requests`.
class InJobProbeRunner : public ProbeRunner {
 public:
  /// Makes `serve_probe_requests` return `code` on the other ranks. Returns false, and sends
  /// nothing, if a rank was lost, since MPI_Finalize would then hang.
  virtual bool shut_down(ExitCode code) = 0;
};

std::unique_ptr<InJobProbeRunner> make_in_job_runner(const RankLayout& layout, ProbeRequest request,
                                                     PlantedFaults planted);

/// Runs the probes that rank 0 requests until it sends an exit code, and returns that. Throws if
/// nothing arrives for `answer_timeout` seconds, unless that is 0.
ExitCode serve_probe_requests(const RankLayout& layout, double answer_timeout);

}  // namespace fusedstep::suite
