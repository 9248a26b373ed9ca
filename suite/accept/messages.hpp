#pragma once

#include <optional>
#include <string>
#include <vector>

#include <fusedstep/suite/accept/examination.hpp>
#include <fusedstep/suite/job/job.hpp>
#include <fusedstep/suite/launch/process.hpp>

// What `accept` and its probes tell each other. Both ends are one build, so this is no format.
namespace fusedstep::suite {

/// The command that serves one, which is not for users.
inline constexpr std::string_view probe_command = "probe";

struct ProbeOrder {
  JobOptions job;  ///< With any `faulty_rank`, the probe plants a fault.
  std::string model;
  std::int64_t bytes = 0;
  int samples = 0;
  double slowdown = 0;
  double seconds = 0;  ///< To go on checking results.

  /// How long to wait for its answer, or 0 for ever.
  double patience() const { return job.timeout == 0 ? 0 : seconds + job.timeout; }
};

/// Who is to act up on purpose.
struct Planted {
  std::optional<int> faulty_host = {}, slow_host = {};

  /// Takes from `order` what is not meant for this host.
  ProbeOrder for_host(ProbeOrder order, int host, double seconds) const;
};

boost::json::value to_json(const ProbeOrder& order);
boost::json::value to_json(const results::Probed& probed);
boost::json::value to_json(const HostProbed& host);
ProbeOrder order_from(const boost::json::value& value);
results::Probed probed_from(const boost::json::value& value);
HostProbed host_from(const boost::json::value& value);

/// The worst status and figures of two that make up one link.
results::Probed worse_of(results::Probed one, const results::Probed& other);

/// The command line of a probe of that kind.
std::vector<std::string> probe_words(const std::string& kind, const ProbeOrder& order);
/// On standard output, where launchers and libraries may write too.
void print_answer(const boost::json::value& answer);
std::optional<boost::json::value> answer_in(const ProcessEnd& end);

}  // namespace fusedstep::suite
