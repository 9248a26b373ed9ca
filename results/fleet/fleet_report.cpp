#include <algorithm>

#include <fmt/core.h>

#include <fusedstep/results/columns.hpp>
#include <fusedstep/results/fleet/fleet_report.hpp>
#include <fusedstep/results/fleet/host_list.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/results/text_format.hpp>

namespace fusedstep::results {
namespace {

constexpr auto listed_verdicts =
    std::to_array<std::string_view>({"unchecked", "wrong", "slow", "silent"});

CaseResult case_of(std::string id, json::object params, const ProbeHistory& history,
                   const Assessment& found) {
  CaseResult result{std::move(id), std::move(params)};
  result.details = {{"verdict", to_string(found.health)},
                    {"cause", found.reason},
                    {"checks", history.checks},
                    {"failures", history.failures}};
  const std::optional<double> seconds = history.best("time");
  if (found.health > Health::slow || !seconds) {
    result.status = found.health == Health::wrong ? Status::wrong : Status::failed;
    if (found.health <= Health::slow) result.status = Status::skipped;
    result.reason = found.reason.empty() ? "the run ended before it was checked" : found.reason;
    return result;
  }
  result.digest = history.digest;
  result.samples = {*seconds};
  result.metrics["time"] = {*seconds, "s", "lower"};
  for (const FleetMetric& kind : fleet_metrics) {
    if (const auto value = history.best(kind.name)) {
      result.metrics[std::string(kind.name)] = {*value, std::string(kind.unit),
                                                kind.is_time() ? "lower" : "higher"};
    }
  }
  result.details["of_median"] = json::object(found.of_median.begin(), found.of_median.end());
  return result;
}

std::string_view verdict_label(const HostAssessment& found) {
  return found.is_unchecked() ? "unchecked" : to_string(found.overall.health);
}

const std::string& cause_of(const HostAssessment& found) {
  return found.is_unchecked() ? found.unmeasured : found.overall.reason;
}

void add_host_cases(const HostRecord& host, const HostAssessment& found, const json::object& given,
                    std::vector<CaseResult>& cases) {
  const auto add = [&](const std::string& name, const UnitRecord& unit, const Assessment& own) {
    json::object params{{"host", host.name}, {"unit", name}};
    if (const auto* model = given.if_contains("model")) params["model"] = *model;
    CaseResult& result = cases.emplace_back(case_of(
        fmt::format("accept/unit/host={}/unit={}", host.name, name), params, unit.history, own));
    result.details["hardware"] = unit.hardware;
    result.details["host_verdict"] = verdict_label(found);
    result.details["host_cause"] = cause_of(found);
  };
  for (const auto& [name, unit] : host.units) add(name, unit, found.units.at(name));
  // A host that never answered gets a case under its first socket's id, so that `history` matches
  // it with the host's other nights.
  if (host.units.empty()) add("socket0", {}, found.overall);
}

std::string hosts_that_are(std::string_view label, const FleetMeasurements& measurements,
                           const FleetAssessment& assessment) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < measurements.hosts.size(); ++i) {
    if (verdict_label(assessment.hosts[i]) == label) names.push_back(measurements.hosts[i].name);
  }
  return format_hosts(names);
}

void add_metric_rows(const std::string& part, const std::vector<const ProbeHistory*>& histories,
                     std::vector<TextRow>& rows) {
  for (const FleetMetric& kind : fleet_metrics) {
    std::vector<double> values;
    for (const ProbeHistory* history : histories) {
      if (const auto value = history->best(kind.name)) values.push_back(*value);
    }
    if (values.empty()) continue;
    const auto [least, most] = std::ranges::minmax(values);
    rows.push_back({part, std::string(kind.label), std::to_string(values.size()),
                    format_metric(least, kind), format_metric(median(values), kind),
                    format_metric(most, kind)});
  }
}

std::string format_spread(const FleetMeasurements& measurements) {
  std::map<std::string, std::vector<const ProbeHistory*>> parts;
  std::vector<const ProbeHistory*> links;
  std::int64_t checks = 0;
  for (const HostRecord& host : measurements.hosts) {
    for (const auto& [name, unit] : host.units) {
      parts[fmt::format("{}: {}", unit.kind, unit.hardware)].push_back(&unit.history);
      checks += unit.history.checks;
    }
  }
  for (const auto& [pair, link] : measurements.links) {
    links.push_back(&link.history);
    checks += link.history.checks;
  }
  std::vector<TextRow> rows{{"part", "figure", "count", "lowest", "median", "highest"}};
  for (const auto& [part, histories] : parts) add_metric_rows(part, histories, rows);
  add_metric_rows("link", links, rows);
  return fmt::format("{}{} and {} in {}; {} checked.\n",
                     rows.size() > 1 ? format_columns(printable(rows), "<<>") + '\n' : "",
                     pluralize(measurements.hosts.size(), "host"), pluralize(links.size(), "pair"),
                     pluralize(measurements.rounds, "round"), pluralize(checks, "result"));
}

std::string format_causes(const FleetMeasurements& measurements,
                          const FleetAssessment& assessment) {
  constexpr std::size_t max_listed = 100;
  std::vector<std::string> lines;
  for (std::size_t i = 0; i < measurements.hosts.size(); ++i) {
    const std::string_view label = verdict_label(assessment.hosts[i]);
    const std::string& reason = cause_of(assessment.hosts[i]);
    if (label != "fine")
      lines.push_back(fmt::format("{} is {}{}{}", measurements.hosts[i].name, label,
                                  reason.empty() ? "" : ": ", reason));
  }
  for (const auto& [pair, link] : assessment.links) {
    if (link.overall.health == Health::fine || link.explained) continue;
    lines.push_back(fmt::format(
        "The link of {} and {} is {}: {}", measurements.hosts[pair.first].name,
        measurements.hosts[pair.second].name, to_string(link.overall.health), link.overall.reason));
  }
  std::string out;
  for (std::size_t i = 0; i < std::min(lines.size(), max_listed); ++i)
    out += printable(lines[i]) + '\n';
  if (lines.size() > max_listed)
    out += fmt::format("The report has {} more.\n", lines.size() - max_listed);
  return out.empty() ? out : '\n' + out;
}

}  // namespace

void fill_fleet_report(const FleetMeasurements& measurements, const FleetAssessment& assessment,
                       Report& report) {
  const json::value* settings = report.context.if_contains("accept");
  const json::object given = settings != nullptr ? settings->as_object() : json::object();
  report.cases.clear();
  for (std::size_t i = 0; i < measurements.hosts.size(); ++i)
    add_host_cases(measurements.hosts[i], assessment.hosts[i], given, report.cases);
  json::array bad_links;
  for (const auto& [pair, link] : measurements.links) {
    const auto& [own, explained] = assessment.links.at(pair);
    const std::string& a = measurements.hosts[pair.first].name;
    const std::string& b = measurements.hosts[pair.second].name;
    json::object params{{"a", a}, {"b", b}};
    if (const auto* bytes = given.if_contains("bytes")) params["bytes"] = *bytes;
    CaseResult& result = report.cases.emplace_back(
        case_of(fmt::format("accept/link/a={}/b={}", a, b), params, link.history, own));
    result.details["explained"] = explained;
    if (link.round) result.details["round"] = *link.round + 1;
    if (own.health != Health::fine && !explained)
      bad_links.push_back({{"a", a}, {"b", b}, {"verdict", to_string(own.health)}});
  }
  report.fleet = {{"hosts", measurements.hosts.size()},
                  {"passes", measurements.passes},
                  {"rounds", measurements.rounds}};
  for (const std::string_view label : listed_verdicts)
    report.fleet[label] = hosts_that_are(label, measurements, assessment);
  report.fleet["links"] = std::move(bad_links);
}

std::string format_fleet(const FleetMeasurements& measurements, const FleetAssessment& assessment) {
  std::string out = format_spread(measurements) + format_causes(measurements, assessment) + '\n';
  for (const std::string_view label : listed_verdicts) {
    const std::string hosts = printable(hosts_that_are(label, measurements, assessment));
    if (hosts.empty() && label == "unchecked") continue;
    out += fmt::format("{}:{}{}\n", label, hosts.empty() ? "" : " ", hosts);
  }
  return out;
}

}  // namespace fusedstep::results
