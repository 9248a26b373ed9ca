#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/history/history_output.hpp>
#include <fusedstep/results/page/topics.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/results/words.hpp>

namespace fusedstep::results {
namespace {

using Tone = Finding::Tone;

Snapshot snapshot_of(const HistoryGroup& group, const std::string& where) {
  Snapshot snapshot{where, std::vector<CaseResult>(group.series.size())};
  std::map<std::string, std::vector<std::size_t>> by_file;
  for (std::size_t i = 0; i < group.series.size(); ++i)
    by_file[group.series[i].newest.launch->file.path].push_back(i);
  for (const auto& [path, places] : by_file) {
    const auto reports = read_reports(group.series[places[0]].newest.launch->file);
    for (const std::size_t i : places) {
      const auto& [launch, reading, run] = group.series[i].newest;
      const auto place = static_cast<std::size_t>(reading - launch->readings.data());
      if (launch->index >= reports.size() || place >= reports[launch->index].report.cases.size())
        bad_input("{} changed while it was being read", path);
      snapshot.cases[i] = reports[launch->index].report.cases[place];
      snapshot.cases[i].id = group.series[i].name;
    }
  }
  return snapshot;
}

/// What makes the newest times untrustworthy.
void add_doubts(const HistoryGroup& group, const std::string& where, Page& page) {
  std::set<std::string> doubts;
  std::set<std::string> unfinished(group.unfinished.begin(), group.unfinished.end());
  for (const Series& series : group.series) {
    const Launch& launch = *series.newest.launch;
    for (const auto& [name, warning] : launch.facts) {
      if (name.starts_with("warnings.")) doubts.insert(fmt::format("Warning: {}.", warning));
    }
    if (fact(launch.facts, "oversubscribed").find("true") != std::string::npos &&
        !launch.facts.contains("warnings.shared_cpus"))
      doubts.insert("Threads shared CPUs, so the times are not to be trusted.");
    if (fact(launch.facts, "device").find("emulated") != std::string::npos)
      doubts.insert("A GPU was emulated, so the times say nothing of a real one.");
    if (fact(launch.facts, "build.type") == "Debug" &&
        !launch.facts.contains("warnings.debug_build"))
      doubts.insert("These are the times of a debug build.");
    if (!launch.complete) unfinished.insert(launch.name);
  }
  if (!unfinished.empty()) {
    doubts.insert(fmt::format("The run of {} did not finish.",
                              some_of({unfinished.begin(), unfinished.end()})));
  }
  for (const std::string& doubt : doubts) page.findings.push_back({Tone::doubt, where + doubt});
}

void add_context(const HistoryGroup& group, Page& page) {
  const Launch* newest = group.runs.back();
  Table table{{{group.name, describe(*newest)}}};
  for (const auto& [name, value] : newest->facts) table.rows.push_back({name, value});
  page.section("Context", "Of the newest run.").tables.push_back(std::move(table));
}

std::string subtitle_of(const std::vector<Launch>& launches,
                        const std::vector<HistoryGroup>& groups) {
  const Launch& newest = launches.back();
  std::vector<std::string> parts{
      fact(newest.facts, "label"),
      fact(newest.facts, "hosts").substr(0, 200),
      groups.size() == 1 ? groups[0].name : counted(groups.size(), "group"),
      newest.started,
      fact(newest.facts, "commit").substr(0, 12),
      counted(launches.size(), "report")};
  std::erase(parts, "");
  return fmt::to_string(fmt::join(parts, " \xc2\xb7 "));
}

}  // namespace

std::vector<const CaseResult*> Snapshot::right(std::string_view command) const {
  std::vector<const CaseResult*> found;
  for (const CaseResult& result : cases) {
    if (result.status == Status::ok && result.id.starts_with(command)) found.push_back(&result);
  }
  return found;
}

void add_cases(const Snapshot& snapshot, Page& page) {
  Table table{{case_headings()}, "<<>>>><"};
  table.rows[0][0].insert(0, snapshot.where);
  std::map<std::string, std::vector<std::string>> by_verdict;
  for (const CaseResult& result : snapshot.cases) {
    table.rows.push_back(case_row(result));
    table.rows.back().push_back(result.status == Status::ok ? result.digest : result.reason);
    by_verdict[verdict_of(result)].push_back(result.id);
  }
  table.rows[0].emplace_back("digest or reason");
  page.section("Cases",
               "The newest result of each. Of a run with several launches, it is the middle one.")
      .tables.push_back(std::move(table));

  const std::string all = counted(snapshot.cases.size(), "case");
  for (const auto& [verdict, ids] : by_verdict) {
    if (verdict != "right") {
      page.findings.push_back({verdict == "wrong" || verdict == "failed" ? Tone::bad : Tone::doubt,
                               fmt::format("{}{} of {} {}: {}.", snapshot.where, ids.size(), all,
                                           verdict, some_of(ids, 2))});
    } else if (by_verdict.size() == 1) {
      page.findings.push_back(
          {Tone::good,
           fmt::format("{}Every result has the bits of the reference ({}).", snapshot.where, all)});
    }
  }
}

Page compose_page(const Launches& launches, const HistoryOptions& options,
                  const std::optional<Comparison>& comparison) {
  const std::vector<HistoryGroup> groups = find_history(launches.all, options);
  Page page{"fusedstep report", subtitle_of(launches.all, groups)};
  std::vector<Snapshot> snapshots;
  for (const HistoryGroup& group : groups) {
    snapshots.push_back(snapshot_of(group, groups.size() > 1 ? group.name + ": " : ""));
    add_doubts(group, snapshots.back().where, page);
  }
  if (!launches.faults.empty()) {
    page.findings.push_back({Tone::doubt, fmt::format("{} could not be read: {}.",
                                                      counted(launches.faults.size(), "file"),
                                                      some_of(launches.faults))});
  }
  if (comparison) add_gate(*comparison, page);
  for (const auto add :
       {add_fleet, add_scalings, add_searches, add_kernels, add_collectives, add_trainings}) {
    for (const Snapshot& snapshot : snapshots) add(snapshot, page);
  }
  add_history(groups, page);
  for (const Snapshot& snapshot : snapshots) add_cases(snapshot, page);
  for (const HistoryGroup& group : groups) add_context(group, page);
  if (page.findings.empty()) page.findings.push_back({Tone::doubt, "The reports hold no cases."});
  return page;
}

}  // namespace fusedstep::results
