#include <algorithm>
#include <cmath>
#include <functional>

#include <fmt/core.h>

#include <fusedstep/results/fleet/judge.hpp>
#include <fusedstep/results/units.hpp>
#include <fusedstep/results/words.hpp>

namespace fusedstep::results {
namespace {

using Medians = std::function<std::optional<double>(std::string_view)>;

/// The upper of two middle values, so that a bad half does not set the standard.
double upper_median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

template <class Key>
class MedianTable {
 public:
  void add(const Key& key, double value) { values_[key].push_back(value); }
  /// Leaves out keys with fewer values than `least`.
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

Assessment assess_speed(const Record& record, const std::string& kind, const Medians& median_of,
                        const Standards& standards) {
  Assessment found;
  for (const FigureKind& figure : figure_kinds) {
    const std::optional<double> value = record.best(figure.name);
    if (!value) continue;
    const auto complain = [&](const std::string& against, double standard) {
      const std::string own = format_figure(*value, figure);
      const std::string wanted = format_figure(standard, figure);
      found.worsen(Health::slow, fmt::format("{} is {}, {}{} {}", figure.words, own,
                                             own == wanted ? "just " : "", against, wanted));
    };
    const std::optional<double> floor = standards.floors.contains(kind)
                                            ? value_at(standards.floors.at(kind), figure.name)
                                            : std::nullopt;
    if (floor && (figure.is_time() ? *value > *floor : *value < *floor))
      complain(figure.is_time() ? "above the ceiling of" : "below the floor of", *floor);
    const std::optional<double> middle = median_of(figure.name);
    if (figure.is_time() || !middle) continue;
    const double share = found.of_median[std::string(figure.name)] = *value / *middle;
    if (share < 1 - standards.tolerance)
      complain(fmt::format("{:.0f}% of the fleet's", std::floor(100 * share)), *middle);
  }
  return found;
}

void assess_units(const Ledger& ledger, const Standards& standards, FleetVerdict& verdict) {
  using Key = std::tuple<std::string, std::string, std::string_view>;
  MedianTable<Key> table;
  for (const HostRecord& host : ledger.hosts) {
    for (const auto& [name, unit] : host.units) {
      for (const FigureKind& figure : figure_kinds) {
        if (const auto value = unit.record.first(figure.name))
          table.add({unit.kind, unit.hardware, figure.name}, *value);
      }
    }
  }
  const std::map<Key, double> medians = table.medians();
  for (const HostRecord& host : ledger.hosts) {
    HostAssessment& found = verdict.hosts.emplace_back();
    if (!host.silence.empty()) found.whole.worsen(Health::silent, host.silence);
    for (const auto& [name, unit] : host.units) {
      const Medians median_of = [&](std::string_view figure) {
        return value_at(medians, Key{unit.kind, unit.hardware, figure});
      };
      Assessment& one = found.units[name] =
          assess_speed(unit.record, unit.kind, median_of, standards);
      if (unit.record.failures > 0) one.worsen(Health::silent, unit.record.silence);
      if (!unit.record.wrong.empty()) one.worsen(Health::wrong, unit.record.wrong);
      found.whole.worsen(one.health, fmt::format("{}: {}", name, one.reason));
    }
  }
}

/// A socket or GPU that has dropped out leaves no trace but the count.
void find_missing_units(const Ledger& ledger, FleetVerdict& verdict) {
  for (const auto& [kind, noun] : {std::pair{"socket", "socket"}, {"gpu", "GPU"}}) {
    std::map<int, std::size_t> hosts_with;
    for (const HostRecord& host : ledger.hosts) {
      if (!host.units.empty()) ++hosts_with[host.count(kind)];
    }
    std::pair<std::size_t, int> usual;
    for (const auto& [count, hosts] : hosts_with) usual = std::max(usual, {hosts, count});
    for (std::size_t i = 0; i < ledger.hosts.size(); ++i) {
      const int count = ledger.hosts[i].count(kind);
      if (ledger.hosts[i].units.empty() || count >= usual.second) continue;
      verdict.hosts[i].whole.worsen(
          Health::silent,
          fmt::format("it shows {}, where the fleet has {}", counted(count, noun), usual.second));
    }
  }
}

/// The pairs of a round are equally far apart, so a large round has a median of its own. In a small
/// fleet one bad host is in up to half of all pairs, so there each host counts with its best link.
class LinkMedians {
 public:
  explicit LinkMedians(const Ledger& ledger) {
    constexpr std::size_t least_pairs = 5;
    MedianTable<std::pair<int, std::string_view>> rounds;
    std::map<std::pair<int, std::string_view>, double> best_of_hosts;
    for (const auto& [pair, link] : ledger.links) {
      for (const FigureKind& figure : figure_kinds) {
        const std::optional<double> value = link.record.first(figure.name);
        if (!value || !link.round) continue;
        rounds.add({*link.round, figure.name}, *value);
        for (const int host : {pair.first, pair.second}) {
          double& best = best_of_hosts[{host, figure.name}];
          best = std::max(best, *value);
        }
      }
    }
    MedianTable<std::string_view> hosts;
    for (const auto& [key, best] : best_of_hosts) hosts.add(key.second, best);
    otherwise_ = hosts.medians();
    by_round_ = rounds.medians(least_pairs);
    for (const auto& [key, middle] : by_round_)
      otherwise_[key.second] = std::min(otherwise_[key.second], middle);
  }

  std::optional<double> of(const LinkRecord& link, std::string_view figure) const {
    const auto own = value_at(by_round_, std::pair{link.round.value_or(-1), figure});
    return own ? own : value_at(otherwise_, figure);
  }

 private:
  std::map<std::pair<int, std::string_view>, double> by_round_;
  std::map<std::string_view, double> otherwise_;
};

/// The links that can tell of one kind of fault, each with its reason, or empty if it had none.
using Testimony = std::map<HostPair, std::string>;

void blame_hosts(const Ledger& ledger, Health kind, const Testimony& testimony,
                 FleetVerdict& verdict) {
  std::vector<int> all(ledger.hosts.size());
  std::vector<int> bad(ledger.hosts.size());
  for (const auto& [pair, reason] : testimony) {
    for (const int host : {pair.first, pair.second}) {
      ++all[host];
      bad[host] += reason.empty() ? 0 : 1;
    }
  }
  // Corruption comes and goes, so right exchanges with others prove nothing.
  const auto is_suspect = [&](int host) {
    return kind == Health::wrong || 3 * bad[host] > 2 * all[host];
  };
  for (const auto& [pair, reason] : testimony) {
    if (reason.empty()) continue;
    for (const auto& [host, other] : {pair, HostPair{pair.second, pair.first}}) {
      if (!is_suspect(host) || (is_suspect(other) && bad[other] > bad[host])) continue;
      verdict.hosts[host].whole.worsen(
          kind, fmt::format("{} with {} of {}; with {}: {}", to_string(kind), bad[host],
                            counted(all[host], "partner"), ledger.hosts[other].name, reason));
      verdict.hosts[host].unreachable |= kind == Health::silent && bad[host] > 1;
      verdict.links[pair].explained |= verdict.links[pair].own.health == kind;
    }
  }
}

void assess_links(const Ledger& ledger, const Standards& standards, FleetVerdict& verdict) {
  const LinkMedians medians(ledger);
  std::map<Health, Testimony> testimonies;
  for (const auto& [pair, link] : ledger.links) {
    const Record& record = link.record;
    auto& [own, explained] = verdict.links[pair];
    own = assess_speed(
        record, "link", [&](std::string_view figure) { return medians.of(link, figure); },
        standards);
    if (record.best("bandwidth")) testimonies[Health::slow][pair] = own.reason;
    const auto testify = [&](Health kind, const std::string& reason, bool host_is_known) {
      if (!host_is_known) testimonies[kind][pair] = reason;
      if (reason.empty()) return;
      own.worsen(kind, reason);
      explained = host_is_known;
    };
    testify(
        Health::silent, record.silence,
        !ledger.hosts[pair.first].silence.empty() || !ledger.hosts[pair.second].silence.empty());
    testify(Health::wrong, record.wrong,
            verdict.hosts[pair.first].whole.health == Health::wrong ||
                verdict.hosts[pair.second].whole.health == Health::wrong);
    for (const int host : {pair.first, pair.second}) ++verdict.hosts[host].partners;
  }
  for (const auto& [kind, testimony] : testimonies) blame_hosts(ledger, kind, testimony, verdict);
}

/// The first floor of this part for which one of the records has no figure, in words.
std::string unmeasured_floor(const Standards& standards, const std::string& part,
                             const std::vector<const Record*>& records) {
  if (!standards.floors.contains(part)) return "";
  for (const auto& floor : standards.floors.at(part)) {
    const auto has_figure = [&](const Record* record) {
      return record->best(floor.first).has_value();
    };
    if (!records.empty() && std::ranges::all_of(records, has_figure)) continue;
    return fmt::format("{}.{} has a floor, but {}", part, floor.first,
                       records.empty()
                           ? fmt::format("no {} was measured", part == "gpu" ? "GPU" : part)
                           : "it was not measured");
  }
  return "";
}

/// A pass needs evidence: of each host, of a link of each, and for each floor.
void find_unmeasured(const Ledger& ledger, const Standards& standards, FleetVerdict& verdict) {
  std::vector<std::map<std::string, std::vector<const Record*>>> records(ledger.hosts.size());
  for (const auto& [pair, link] : ledger.links) {
    if (verdict.links.at(pair).own.health > Health::slow) continue;  // That has its own verdict.
    for (const int host : {pair.first, pair.second}) records[host]["link"].push_back(&link.record);
  }
  for (std::size_t i = 0; i < ledger.hosts.size(); ++i) {
    for (const auto& [name, unit] : ledger.hosts[i].units)
      records[i][unit.kind].push_back(&unit.record);
    std::string& unmeasured = verdict.hosts[i].unmeasured;
    if (ledger.hosts[i].units.empty()) unmeasured = "the run ended before it was checked";
    for (const char* part : {"socket", "gpu", "link"}) {
      if (unmeasured.empty()) unmeasured = unmeasured_floor(standards, part, records[i][part]);
    }
    if (unmeasured.empty() && standards.needs_links && ledger.hosts.size() > 1 &&
        records[i]["link"].empty())
      unmeasured = "none of its links was measured";
  }
}

}  // namespace

void Assessment::worsen(Health to, const std::string& why) {
  if (to <= health) return;
  health = to;
  reason = why;
}

Health FleetVerdict::worst() const {
  Health found = Health::fine;
  for (const HostAssessment& host : hosts) found = std::max(found, host.whole.health);
  for (const auto& [pair, link] : links) {
    if (!link.explained) found = std::max(found, link.own.health);
  }
  return found;
}

FleetVerdict judge_fleet(const Ledger& ledger, const Standards& standards) {
  FleetVerdict verdict;
  assess_units(ledger, standards, verdict);
  find_missing_units(ledger, verdict);
  assess_links(ledger, standards, verdict);
  find_unmeasured(ledger, standards, verdict);
  return verdict;
}

std::string format_figure(double value, const FigureKind& kind) {
  if (kind.is_time()) return format_seconds(value);
  if (kind.unit == "1") return fmt::format("{:.0f}%", 100 * value);
  return kind.of_links ? format_rate(value) : fmt::format("{:.4g} GB/s", value / 1e9);
}

}  // namespace fusedstep::results
