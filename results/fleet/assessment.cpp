#include <algorithm>
#include <cmath>
#include <functional>

#include <fmt/core.h>

#include <fusedstep/results/fleet/assessment.hpp>
#include <fusedstep/results/text_format.hpp>
#include <fusedstep/results/units.hpp>

namespace fusedstep::results {
namespace {

/// Returns the fleet's median of the metric with this name, if there is one.
using Medians = std::function<std::optional<double>(std::string_view)>;

/// Returns the median, or the upper of the two middle values, so that a slow half of the fleet does
/// not lower it.
double upper_median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

/// Collects values by key, for the median of each key.
template <class Key>
class MedianTable {
 public:
  void add(const Key& key, double value) { values_[key].push_back(value); }
  /// Returns the median of each key that has at least `least` values.
  std::map<Key, double> medians(std::size_t least = 1) const {
    std::map<Key, double> all;
    for (const auto& [key, values] : values_) {
      if (values.size() >= least) all[key] = upper_median(values);
    }
    return all;
  }

 private:
  std::map<Key, std::vector<double>> values_;
};

template <class Map, class Key>
std::optional<double> value_at(const Map& map, const Key& key) {
  const auto found = map.find(key);
  return found != map.end() ? std::optional(found->second) : std::nullopt;
}

/// Compares each metric of a unit or link with its floor and with the fleet's median.
Assessment assess_speed(const ProbeHistory& history, const std::string& kind,
                        const Medians& median_of, const AcceptanceCriteria& criteria) {
  Assessment found;
  for (const FleetMetric& metric : fleet_metrics) {
    const std::optional<double> value = history.best(metric.name);
    if (!value) continue;
    const auto mark_slow = [&](const std::string& against, double reference) {
      const std::string own = format_metric(*value, metric);
      const std::string wanted = format_metric(reference, metric);
      found.escalate(Health::slow, fmt::format("{} is {}, {}{} {}", metric.label, own,
                                               own == wanted ? "just " : "", against, wanted));
    };
    const std::optional<double> floor = criteria.floors.contains(kind)
                                            ? value_at(criteria.floors.at(kind), metric.name)
                                            : std::nullopt;
    if (floor && (metric.is_time() ? *value > *floor : *value < *floor))
      mark_slow(metric.is_time() ? "above the ceiling of" : "below the floor of", *floor);
    const std::optional<double> middle = median_of(metric.name);
    if (metric.is_time() || !middle) continue;
    const double share = found.of_median[std::string(metric.name)] = *value / *middle;
    if (share < 1 - criteria.tolerance)
      mark_slow(fmt::format("{:.0f}% of the fleet's", std::floor(100 * share)), *middle);
  }
  return found;
}

void assess_units(const FleetMeasurements& measurements, const AcceptanceCriteria& criteria,
                  FleetAssessment& assessment) {
  using Key = std::tuple<std::string, std::string, std::string_view>;
  MedianTable<Key> table;
  for (const HostRecord& host : measurements.hosts) {
    for (const auto& [name, unit] : host.units) {
      for (const FleetMetric& metric : fleet_metrics) {
        if (const auto value = unit.history.first(metric.name))
          table.add({unit.kind, unit.hardware, metric.name}, *value);
      }
    }
  }
  const std::map<Key, double> medians = table.medians();
  for (const HostRecord& host : measurements.hosts) {
    HostAssessment& found = assessment.hosts.emplace_back();
    if (!host.silent_reason.empty()) found.overall.escalate(Health::silent, host.silent_reason);
    for (const auto& [name, unit] : host.units) {
      const Medians median_of = [&](std::string_view metric) {
        return value_at(medians, Key{unit.kind, unit.hardware, metric});
      };
      Assessment& one = found.units[name] =
          assess_speed(unit.history, unit.kind, median_of, criteria);
      if (unit.history.failures > 0) one.escalate(Health::silent, unit.history.silent_reason);
      if (!unit.history.wrong_reason.empty())
        one.escalate(Health::wrong, unit.history.wrong_reason);
      found.overall.escalate(one.health, fmt::format("{}: {}", name, one.reason));
    }
  }
}

/// Marks a host as silent if it has fewer sockets or GPUs than most hosts, which is the only sign
/// of a unit that has vanished.
void find_missing_units(const FleetMeasurements& measurements, FleetAssessment& assessment) {
  for (const auto& [kind, noun] : {std::pair{"socket", "socket"}, {"gpu", "GPU"}}) {
    std::map<int, std::size_t> hosts_with;
    for (const HostRecord& host : measurements.hosts) {
      if (!host.units.empty()) ++hosts_with[host.count(kind)];
    }
    std::pair<std::size_t, int> usual;
    for (const auto& [count, hosts] : hosts_with) usual = std::max(usual, {hosts, count});
    for (std::size_t i = 0; i < measurements.hosts.size(); ++i) {
      const int count = measurements.hosts[i].count(kind);
      if (measurements.hosts[i].units.empty() || count >= usual.second) continue;
      assessment.hosts[i].overall.escalate(
          Health::silent,
          fmt::format("it shows {}, where the fleet has {}", pluralize(count, noun), usual.second));
    }
  }
}

/// The medians that links are compared with. All pairs of a round are equally far apart in the
/// network, so a round of at least five pairs has its own median.
///
/// Other links are compared with the median over the hosts of each host's best link, since in a
/// small fleet one bad host is in up to half of all pairs. If a round's median is lower than that,
/// it is used instead.
class LinkMedians {
 public:
  explicit LinkMedians(const FleetMeasurements& measurements) {
    constexpr std::size_t min_pairs = 5;
    MedianTable<std::pair<int, std::string_view>> rounds;
    std::map<std::pair<int, std::string_view>, double> best_of_hosts;
    for (const auto& [pair, link] : measurements.links) {
      for (const FleetMetric& metric : fleet_metrics) {
        const std::optional<double> value = link.history.first(metric.name);
        if (!value || !link.round) continue;
        rounds.add({*link.round, metric.name}, *value);
        for (const int host : {pair.first, pair.second}) {
          double& best = best_of_hosts[{host, metric.name}];
          best = std::max(best, *value);
        }
      }
    }
    MedianTable<std::string_view> hosts;
    for (const auto& [key, best] : best_of_hosts) hosts.add(key.second, best);
    otherwise_ = hosts.medians();
    by_round_ = rounds.medians(min_pairs);
    for (const auto& [key, middle] : by_round_)
      otherwise_[key.second] = std::min(otherwise_[key.second], middle);
  }

  std::optional<double> of(const LinkRecord& link, std::string_view metric) const {
    const auto own = value_at(by_round_, std::pair{link.round.value_or(-1), metric});
    return own ? own : value_at(otherwise_, metric);
  }

 private:
  std::map<std::pair<int, std::string_view>, double> by_round_;
  std::map<std::string_view, double> otherwise_;
};

/// The links that were tested for one kind of fault, each with the fault's description, or an empty
/// string if it had none.
using LinkFaults = std::map<HostPair, std::string>;

/// Attributes faulty links to hosts. A host is a suspect if more than two thirds of its links have
/// the fault. If both ends of a link are suspects, the one with more faulty links is blamed, and
/// both in a tie.
void blame_hosts(const FleetMeasurements& measurements, Health kind, const LinkFaults& faults,
                 FleetAssessment& assessment) {
  std::vector<int> all(measurements.hosts.size());
  std::vector<int> bad(measurements.hosts.size());
  for (const auto& [pair, reason] : faults) {
    for (const int host : {pair.first, pair.second}) {
      ++all[host];
      bad[host] += reason.empty() ? 0 : 1;
    }
  }
  // Corruption is intermittent, so one wrong exchange makes a host a suspect, however many were
  // correct.
  const auto is_suspect = [&](int host) {
    return kind == Health::wrong || 3 * bad[host] > 2 * all[host];
  };
  for (const auto& [pair, reason] : faults) {
    if (reason.empty()) continue;
    for (const auto& [host, other] : {pair, HostPair{pair.second, pair.first}}) {
      if (!is_suspect(host) || (is_suspect(other) && bad[other] > bad[host])) continue;
      assessment.hosts[host].overall.escalate(
          kind,
          fmt::format("{} with {} of {}; with {}: {}", to_string(kind), bad[host],
                      pluralize(all[host], "partner"), measurements.hosts[other].name, reason));
      assessment.hosts[host].unreachable |= kind == Health::silent && bad[host] > 1;
      assessment.links[pair].explained |= assessment.links[pair].overall.health == kind;
    }
  }
}

void assess_links(const FleetMeasurements& measurements, const AcceptanceCriteria& criteria,
                  FleetAssessment& assessment) {
  const LinkMedians medians(measurements);
  std::map<Health, LinkFaults> faults_by_kind;
  for (const auto& [pair, link] : measurements.links) {
    const ProbeHistory& history = link.history;
    auto& [own, explained] = assessment.links[pair];
    own = assess_speed(
        history, "link", [&](std::string_view metric) { return medians.of(link, metric); },
        criteria);
    if (history.best("bandwidth")) faults_by_kind[Health::slow][pair] = own.reason;
    const auto note_fault = [&](Health kind, const std::string& reason, bool host_is_known) {
      if (!host_is_known) faults_by_kind[kind][pair] = reason;
      if (reason.empty()) return;
      own.escalate(kind, reason);
      explained = host_is_known;
    };
    note_fault(Health::silent, history.silent_reason,
               !measurements.hosts[pair.first].silent_reason.empty() ||
                   !measurements.hosts[pair.second].silent_reason.empty());
    note_fault(Health::wrong, history.wrong_reason,
               assessment.hosts[pair.first].overall.health == Health::wrong ||
                   assessment.hosts[pair.second].overall.health == Health::wrong);
    for (const int host : {pair.first, pair.second}) ++assessment.hosts[host].partners;
  }
  for (const auto& [kind, faults] : faults_by_kind)
    blame_hosts(measurements, kind, faults, assessment);
}

/// Describes the first floor of `part` ("socket", "gpu" or "link") whose metric was not measured on
/// all of these. Returns an empty string if there is none.
std::string unmeasured_floor(const AcceptanceCriteria& criteria, const std::string& part,
                             const std::vector<const ProbeHistory*>& histories) {
  if (!criteria.floors.contains(part)) return "";
  for (const auto& floor : criteria.floors.at(part)) {
    const auto has_metric = [&](const ProbeHistory* history) {
      return history->best(floor.first).has_value();
    };
    if (!histories.empty() && std::ranges::all_of(histories, has_metric)) continue;
    return fmt::format("{}.{} has a floor, but {}", part, floor.first,
                       histories.empty()
                           ? fmt::format("no {} was measured", part == "gpu" ? "GPU" : part)
                           : "it was not measured");
  }
  return "";
}

/// Sets `HostAssessment::unmeasured`. To pass, a host needs a measurement of its units, of one of
/// its links, and of every metric that has a floor.
void find_unmeasured(const FleetMeasurements& measurements, const AcceptanceCriteria& criteria,
                     FleetAssessment& assessment) {
  std::vector<std::map<std::string, std::vector<const ProbeHistory*>>> histories(
      measurements.hosts.size());
  for (const auto& [pair, link] : measurements.links) {
    // A silent or wrong link is reported by itself.
    if (assessment.links.at(pair).overall.health > Health::slow) continue;
    for (const int host : {pair.first, pair.second})
      histories[host]["link"].push_back(&link.history);
  }
  for (std::size_t i = 0; i < measurements.hosts.size(); ++i) {
    for (const auto& [name, unit] : measurements.hosts[i].units)
      histories[i][unit.kind].push_back(&unit.history);
    std::string& unmeasured = assessment.hosts[i].unmeasured;
    if (measurements.hosts[i].units.empty()) unmeasured = "the run ended before it was checked";
    for (const char* part : {"socket", "gpu", "link"}) {
      if (unmeasured.empty()) unmeasured = unmeasured_floor(criteria, part, histories[i][part]);
    }
    if (unmeasured.empty() && criteria.needs_links && measurements.hosts.size() > 1 &&
        histories[i]["link"].empty())
      unmeasured = "none of its links was measured";
  }
}

}  // namespace

void Assessment::escalate(Health to, const std::string& why) {
  if (to <= health) return;
  health = to;
  reason = why;
}

Health FleetAssessment::worst() const {
  Health found = Health::fine;
  for (const HostAssessment& host : hosts) found = std::max(found, host.overall.health);
  for (const auto& [pair, link] : links) {
    if (!link.explained) found = std::max(found, link.overall.health);
  }
  return found;
}

FleetAssessment assess_fleet(const FleetMeasurements& measurements,
                             const AcceptanceCriteria& criteria) {
  FleetAssessment assessment;
  assess_units(measurements, criteria, assessment);
  find_missing_units(measurements, assessment);
  assess_links(measurements, criteria, assessment);
  find_unmeasured(measurements, criteria, assessment);
  return assessment;
}

std::string format_metric(double value, const FleetMetric& kind) {
  if (kind.is_time()) return format_seconds(value);
  if (kind.unit == "1") return fmt::format("{:.0f}%", 100 * value);
  return kind.is_for_links ? format_rate(value) : fmt::format("{:.4g} GB/s", value / 1e9);
}

}  // namespace fusedstep::results
