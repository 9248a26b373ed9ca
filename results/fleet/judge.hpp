#pragma once

#include <map>
#include <string>
#include <vector>

#include <fusedstep/results/fleet/ledger.hpp>

namespace fusedstep::results {

struct Standards {
  /// How far below the fleet's median a figure may be, as a share of it.
  double tolerance = 0.25;
  /// By "socket", "gpu" and "link". For a time, it is a ceiling.
  std::map<std::string, Figures> floors = {};
  /// Whether each host of several must have exchanged messages with another.
  bool needs_links = true;
};

struct Assessment {
  Health health = Health::fine;
  std::string reason = {};
  Figures of_median = {};

  /// Keeps the first reason of the worst kind.
  void worsen(Health to, const std::string& why);
};

struct HostAssessment {
  Assessment whole;
  std::map<std::string, Assessment> units;
  int partners = 0;          ///< That it has met.
  bool unreachable = false;  ///< Whether it answers, but several partners could not reach it.
  /// What the standards ask of it that has not been measured, if anything.
  std::string unmeasured;

  /// Whether no fault was found, but it has not been shown to meet the standards either.
  bool is_unchecked() const { return whole.health == Health::fine && !unmeasured.empty(); }
};

struct LinkAssessment {
  Assessment own;
  bool explained = false;  ///< Whether its fault is one of its hosts'.
};

struct FleetVerdict {
  std::vector<HostAssessment> hosts;
  std::map<HostPair, LinkAssessment> links;

  /// Of the hosts, and of the links that no host explains.
  Health worst() const;
};

/// docs/acceptance.md has the rules.
FleetVerdict judge_fleet(const Ledger& ledger, const Standards& standards);

/// Such as "12.3 GB/s" or "97%".
std::string format_figure(double value, const FigureKind& kind);

}  // namespace fusedstep::results
