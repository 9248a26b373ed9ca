#pragma once

#include <optional>
#include <string>
#include <vector>

#include <fusedstep/suite/accept/fleet_check.hpp>
#include <fusedstep/suite/job/job.hpp>
#include <fusedstep/suite/launch/process.hpp>

// The requests and answers between `accept` and its probes, as JSON. Both ends are the same build,
// so this is not a stable format.
namespace fusedstep::suite {

/// The hidden command that runs a probe.
inline constexpr std::string_view probe_command = "probe";

/// What a probe is to run.
struct ProbeRequest {
  JobOptions job;  ///< If `faulty_rank` is set, the probe plants a fault.
  std::string model;
  std::int64_t bytes = 0;  ///< The size of a message on a link.
  int samples = 0;
  double slowdown = 0;  ///< The fraction by which to slow each operation on purpose.
  double seconds = 0;   ///< How long to keep checking results.

  /// Returns how many seconds to wait for the answer, or 0 for no limit.
  double answer_timeout() const { return job.timeout == 0 ? 0 : seconds + job.timeout; }
};

/// The hosts that --plant-fault and --plant-in name, to try `accept` itself.
struct PlantedFaults {
  std::optional<int> faulty_host = {}, slow_host = {};

  /// Returns the request for one host, with only the faults that are planted in it. The host -1
  /// stands for a pair.
  ProbeRequest for_host(ProbeRequest request, int host, double seconds) const;
};

boost::json::value to_json(const ProbeRequest& request);
boost::json::value to_json(const results::ProbeResult& probe);
boost::json::value to_json(const HostResult& host);
ProbeRequest request_from_json(const boost::json::value& value);
results::ProbeResult probe_result_from_json(const boost::json::value& value);
HostResult host_result_from_json(const boost::json::value& value);

/// Combines two results of one link or unit: the worse health, and the worse value of each metric.
results::ProbeResult worse_of(results::ProbeResult one, const results::ProbeResult& other);

/// Returns the command line that runs a probe. `serve_probe` lists the kinds.
std::vector<std::string> probe_command_line(const std::string& kind, const ProbeRequest& request);
/// Prints an answer on standard output between two markers, since launchers and libraries may print
/// there too.
void print_answer(const boost::json::value& answer);
/// Returns the answer that a process printed, if it is complete.
std::optional<boost::json::value> answer_in(const ProcessResult& end);

}  // namespace fusedstep::suite
