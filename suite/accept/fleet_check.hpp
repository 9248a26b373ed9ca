#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <fusedstep/results/json.hpp>
#include <fusedstep/suite/accept/schedule.hpp>

// The control flow of `accept`: which hosts and links are probed, and in which order.
namespace fusedstep::suite {

/// The result of probing one CPU socket or GPU.
struct UnitResult {
  std::string name, kind;  ///< Such as "socket0" and "socket".
  results::ProbeResult probe;
  /// A report's context, or empty if it did not answer.
  boost::json::object context = {};
};

struct HostResult {
  std::string silent_reason = {};  ///< Why the host did not answer, or empty if it did.
  std::vector<UnitResult> units = {};
};

/// Runs probes on the hosts, which are given by their index in the fleet. Each call probes all of
/// its hosts or pairs at the same time, and returns within the time-out. A probe that a stop signal
/// interrupts is left out of the result.
///
/// `seconds` is how long the probes keep checking results, for a soak test. With 0 they check once.
class ProbeRunner {
 public:
  ProbeRunner() = default;
  ProbeRunner(const ProbeRunner&) = delete;
  ProbeRunner& operator=(const ProbeRunner&) = delete;
  virtual ~ProbeRunner() = default;

  /// Checks and times each socket and GPU of these hosts.
  virtual std::map<int, HostResult> check(const std::vector<int>& hosts, double seconds) = 0;
  /// Checks and times the link of each pair.
  virtual std::map<results::HostPair, results::ProbeResult> exchange(const Round& round,
                                                                     double seconds) = 0;
  /// Returns those of the hosts that do not answer, each with the reason.
  virtual std::map<int, std::string> ping(const std::vector<int>& hosts) = 0;
  /// Whether a signal has asked the program to stop.
  virtual bool was_stopped() const = 0;
};

struct FleetCheckOptions {
  results::AcceptanceCriteria criteria = {};
  std::optional<int> rounds = {};  ///< As for `schedule_rounds`.
  double duration = 0;             ///< The length of a soak test in seconds, or 0 for one pass.
  /// This is called with a description of each step as it begins.
  std::function<void(const std::string&)> on_step = [](const std::string& /*step*/) {};
  /// This is called whenever the measurements and the assessment have changed.
  std::function<void()> on_update = [] {};
};

/// Probes a fleet in one or more passes. A pass probes all hosts and retries the slow ones. Then it
/// probes the links in rounds, and adds follow-up rounds until no host or link is in doubt.
class FleetCheck {
 public:
  FleetCheck(const std::vector<std::string>& hosts, FleetCheckOptions options);

  /// Runs all passes. Returns false if a signal stopped them early.
  bool run(ProbeRunner& runner);

  const results::FleetMeasurements& measurements() const { return measurements_; }
  const results::FleetAssessment& assessment() const { return assessment_; }
  /// Returns the context of each unit that has answered, by host and name.
  const std::map<std::pair<int, std::string>, boost::json::object>& contexts() const {
    return contexts_;
  }

 private:
  void run_pass(ProbeRunner& runner, double seconds);
  void check_hosts(ProbeRunner& runner, const std::vector<int>& hosts, double seconds);
  void exchange(ProbeRunner& runner, Round round, std::optional<int> number, double seconds);
  void ping(ProbeRunner& runner, const std::vector<int>& hosts);
  std::vector<int> answering_hosts() const;
  void reassess();

  FleetCheckOptions options_;
  std::vector<Round> schedule_;
  results::FleetMeasurements measurements_;
  results::FleetAssessment assessment_;
  std::map<std::pair<int, std::string>, boost::json::object> contexts_;
};

}  // namespace fusedstep::suite
