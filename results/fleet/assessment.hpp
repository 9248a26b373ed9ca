#pragma once

#include <map>
#include <string>
#include <vector>

#include <fusedstep/results/fleet/measurements.hpp>

// Decides from the measurements of `accept` which hosts and links are slow, silent or wrong.
namespace fusedstep::results {

struct AcceptanceCriteria {
  /// The fraction by which a metric may be below the fleet's median.
  double tolerance = 0.25;
  /// The lowest allowed value of each metric, for "socket", "gpu" and "link". For a time it is the
  /// highest allowed value.
  std::map<std::string, MetricValues> floors = {};
  /// Whether each host must have a measured link, if the fleet has several hosts.
  bool needs_links = true;
};

struct Assessment {
  Health health = Health::fine;
  std::string reason = {};
  MetricValues of_median = {};  ///< Each metric divided by the fleet's median.

  /// Sets the health and the reason, if `to` is worse than the present health.
  void escalate(Health to, const std::string& why);
};

struct HostAssessment {
  Assessment overall;  ///< The worst of the host's units and of the faults of its links.
  std::map<std::string, Assessment> units;
  int partners = 0;          ///< How many hosts it was paired with.
  bool unreachable = false;  ///< Whether it answers, but several partners could not reach it.
  /// Describes a required measurement that is missing, if there is one.
  std::string unmeasured;

  /// Whether no fault was found, but a required measurement is missing.
  bool is_unchecked() const { return overall.health == Health::fine && !unmeasured.empty(); }
};

struct LinkAssessment {
  Assessment overall;
  bool explained = false;  ///< Whether one of its hosts is to blame for its fault.
};

struct FleetAssessment {
  std::vector<HostAssessment> hosts;
  std::map<HostPair, LinkAssessment> links;

  /// Returns the worst health of all hosts, and of the faulty links that no host is to blame for.
  Health worst() const;
};

/// Assesses every host and link, by the rules in docs/acceptance.md.
FleetAssessment assess_fleet(const FleetMeasurements& measurements,
                             const AcceptanceCriteria& criteria);

/// Formats a metric's value, such as "12.3 GB/s" or "97%".
std::string format_metric(double value, const FleetMetric& kind);

}  // namespace fusedstep::results
