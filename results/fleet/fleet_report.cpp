#include <algorithm>

#include <fmt/core.h>

#include <fusedstep/results/columns.hpp>
#include <fusedstep/results/fleet/fleet_report.hpp>
#include <fusedstep/results/fleet/host_list.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/results/words.hpp>

namespace fusedstep::results {
namespace {

constexpr auto listed_verdicts =
    std::to_array<std::string_view>({"unchecked", "wrong", "slow", "silent"});

CaseResult case_of(std::string id, json::object params, const Record& record,
                   const Assessment& found) {
  CaseResult result{std::move(id), std::move(params)};
  result.details = {{"verdict", to_string(found.health)},
                    {"cause", found.reason},
                    {"checks", record.checks},
                    {"failures", record.failures}};
  const std::optional<double> seconds = record.best("time");
  if (found.health > Health::slow || !seconds) {
    result.status = found.health == Health::wrong ? Status::wrong : Status::failed;
    if (found.health <= Health::slow) result.status = Status::skipped;
    result.reason = found.reason.empty() ? "the run ended before it was checked" : found.reason;
    return result;
  }
  result.digest = record.digest;
  result.samples = {*seconds};
  result.metrics["time"] = {*seconds, "s", "lower"};
  for (const FigureKind& kind : figure_kinds) {
    if (const auto value = record.best(kind.name)) {
      result.metrics[std::string(kind.name)] = {*value, std::string(kind.unit),
                                                kind.is_time() ? "lower" : "higher"};
    }
  }
  result.details["of_median"] = json::object(found.of_median.begin(), found.of_median.end());
  return result;
}

std::string_view word_for(const HostAssessment& found) {
  return found.is_unchecked() ? "unchecked" : to_string(found.whole.health);
}

const std::string& cause_of(const HostAssessment& found) {
  return found.is_unchecked() ? found.unmeasured : found.whole.reason;
}

void add_host_cases(const HostRecord& host, const HostAssessment& found, const json::object& given,
                    std::vector<CaseResult>& cases) {
  const auto add = [&](const std::string& name, const UnitRecord& unit, const Assessment& own) {
    json::object params{{"host", host.name}, {"unit", name}};
    if (const auto* model = given.if_contains("model")) params["model"] = *model;
    CaseResult& result = cases.emplace_back(case_of(
        fmt::format("accept/unit/host={}/unit={}", host.name, name), params, unit.record, own));
    result.details["hardware"] = unit.hardware;
    result.details["host_verdict"] = word_for(found);
    result.details["host_cause"] = cause_of(found);
  };
  for (const auto& [name, unit] : host.units) add(name, unit, found.units.at(name));
  // It stands for what the host has, so that a later night's result replaces it.
  if (host.units.empty()) add("socket0", {}, found.whole);
}

std::string hosts_that_are(std::string_view word, const Ledger& ledger,
                           const FleetVerdict& verdict) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < ledger.hosts.size(); ++i) {
    if (word_for(verdict.hosts[i]) == word) names.push_back(ledger.hosts[i].name);
  }
  return format_hosts(names);
}

void add_figure_rows(const std::string& part, const std::vector<const Record*>& records,
                     std::vector<TextRow>& rows) {
  for (const FigureKind& kind : figure_kinds) {
    std::vector<double> values;
    for (const Record* record : records) {
      if (const auto value = record->best(kind.name)) values.push_back(*value);
    }
    if (values.empty()) continue;
    const auto [least, most] = std::ranges::minmax(values);
    rows.push_back({part, std::string(kind.words), std::to_string(values.size()),
                    format_figure(least, kind), format_figure(median(values), kind),
                    format_figure(most, kind)});
  }
}

std::string format_spread(const Ledger& ledger) {
  std::map<std::string, std::vector<const Record*>> parts;
  std::vector<const Record*> links;
  std::int64_t checks = 0;
  for (const HostRecord& host : ledger.hosts) {
    for (const auto& [name, unit] : host.units) {
      parts[fmt::format("{}: {}", unit.kind, unit.hardware)].push_back(&unit.record);
      checks += unit.record.checks;
    }
  }
  for (const auto& [pair, link] : ledger.links) {
    links.push_back(&link.record);
    checks += link.record.checks;
  }
  std::vector<TextRow> rows{{"part", "figure", "count", "lowest", "median", "highest"}};
  for (const auto& [part, records] : parts) add_figure_rows(part, records, rows);
  add_figure_rows("link", links, rows);
  return fmt::format("{}{} and {} in {}; {} checked.\n",
                     rows.size() > 1 ? format_columns(printable(rows), "<<>") + '\n' : "",
                     counted(ledger.hosts.size(), "host"), counted(links.size(), "pair"),
                     counted(ledger.rounds, "round"), counted(checks, "result"));
}

std::string format_causes(const Ledger& ledger, const FleetVerdict& verdict) {
  constexpr std::size_t most_told = 100;
  std::vector<std::string> lines;
  for (std::size_t i = 0; i < ledger.hosts.size(); ++i) {
    const std::string_view word = word_for(verdict.hosts[i]);
    const std::string& reason = cause_of(verdict.hosts[i]);
    if (word != "fine")
      lines.push_back(fmt::format("{} is {}{}{}", ledger.hosts[i].name, word,
                                  reason.empty() ? "" : ": ", reason));
  }
  for (const auto& [pair, link] : verdict.links) {
    if (link.own.health == Health::fine || link.explained) continue;
    lines.push_back(fmt::format("The link of {} and {} is {}: {}", ledger.hosts[pair.first].name,
                                ledger.hosts[pair.second].name, to_string(link.own.health),
                                link.own.reason));
  }
  std::string out;
  for (std::size_t i = 0; i < std::min(lines.size(), most_told); ++i)
    out += printable(lines[i]) + '\n';
  if (lines.size() > most_told)
    out += fmt::format("The report has {} more.\n", lines.size() - most_told);
  return out.empty() ? out : '\n' + out;
}

}  // namespace

void fill_fleet_report(const Ledger& ledger, const FleetVerdict& verdict, Report& report) {
  const json::value* settings = report.context.if_contains("accept");
  const json::object given = settings != nullptr ? settings->as_object() : json::object();
  report.cases.clear();
  for (std::size_t i = 0; i < ledger.hosts.size(); ++i)
    add_host_cases(ledger.hosts[i], verdict.hosts[i], given, report.cases);
  json::array bad_links;
  for (const auto& [pair, link] : ledger.links) {
    const auto& [own, explained] = verdict.links.at(pair);
    const std::string& a = ledger.hosts[pair.first].name;
    const std::string& b = ledger.hosts[pair.second].name;
    json::object params{{"a", a}, {"b", b}};
    if (const auto* bytes = given.if_contains("bytes")) params["bytes"] = *bytes;
    CaseResult& result = report.cases.emplace_back(
        case_of(fmt::format("accept/link/a={}/b={}", a, b), params, link.record, own));
    result.details["explained"] = explained;
    if (link.round) result.details["round"] = *link.round + 1;
    if (own.health != Health::fine && !explained)
      bad_links.push_back({{"a", a}, {"b", b}, {"verdict", to_string(own.health)}});
  }
  report.fleet = {
      {"hosts", ledger.hosts.size()}, {"passes", ledger.passes}, {"rounds", ledger.rounds}};
  for (const std::string_view word : listed_verdicts)
    report.fleet[word] = hosts_that_are(word, ledger, verdict);
  report.fleet["links"] = std::move(bad_links);
}

std::string format_fleet(const Ledger& ledger, const FleetVerdict& verdict) {
  std::string out = format_spread(ledger) + format_causes(ledger, verdict) + '\n';
  for (const std::string_view word : listed_verdicts) {
    const std::string hosts = printable(hosts_that_are(word, ledger, verdict));
    if (hosts.empty() && word == "unchecked") continue;
    out += fmt::format("{}:{}{}\n", word, hosts.empty() ? "" : " ", hosts);
  }
  return out;
}

}  // namespace fusedstep::results
