#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/history/history_output.hpp>
#include <fusedstep/results/page/sections.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/results/text_format.hpp>

namespace fusedstep::results {
namespace {

using Severity = Finding::Severity;

/// Reads the newest result of each of a group's cases from its report.
LatestResults read_latest_results(const HistoryGroup& group, const std::string& prefix) {
  LatestResults latest{prefix, std::vector<CaseResult>(group.series.size())};
  std::map<std::string, std::vector<std::size_t>> by_file;
  for (std::size_t i = 0; i < group.series.size(); ++i)
    by_file[group.series[i].newest.launch->file.path].push_back(i);
  for (const auto& [path, places] : by_file) {
    const auto reports = read_reports(group.series[places[0]].newest.launch->file);
    for (const std::size_t i : places) {
      const auto& [launch, summary, run] = group.series[i].newest;
      const auto place = static_cast<std::size_t>(summary - launch->cases.data());
      if (launch->index >= reports.size() || place >= reports[launch->index].report.cases.size())
        bad_input("{} changed while it was being read", path);
      latest.cases[i] = reports[launch->index].report.cases[place];
      latest.cases[i].id = group.series[i].name;
    }
  }
  return latest;
}

/// Adds a finding for each reason not to trust the newest times.
void add_warnings(const HistoryGroup& group, const std::string& prefix, Page& page) {
  std::set<std::string> warnings;
  std::set<std::string> unfinished(group.unfinished.begin(), group.unfinished.end());
  for (const Series& series : group.series) {
    const Launch& launch = *series.newest.launch;
    for (const auto& [name, warning] : launch.fields) {
      if (name.starts_with("warnings.")) warnings.insert(fmt::format("Warning: {}.", warning));
    }
    if (has_emulated_gpu(launch.fields))
      warnings.insert("A GPU was emulated, so the times say nothing of a real one.");
    if (!launch.complete) unfinished.insert(launch.name);
  }
  if (!unfinished.empty()) {
    warnings.insert(fmt::format("The run of {} did not finish.",
                                join_truncated({unfinished.begin(), unfinished.end()})));
  }
  if (!group.planted.empty()) warnings.insert(group.planted.sentence());
  for (const std::string& warning : warnings)
    page.findings.push_back({Severity::warning, prefix + warning});
}

void add_context_section(const HistoryGroup& group, Page& page) {
  const Launch* newest = group.runs.back();
  Table table{{{group.name, describe(*newest)}}};
  for (const auto& [name, value] : newest->fields) table.rows.push_back({name, value});
  page.section("Context", "Of the newest run.").tables.push_back(std::move(table));
}

std::string subtitle_of(const std::vector<Launch>& launches,
                        const std::vector<HistoryGroup>& groups) {
  const Launch& newest = launches.back();
  std::vector<std::string> parts{
      field_or_empty(newest.fields, "label"),
      field_or_empty(newest.fields, "hosts").substr(0, 200),
      groups.size() == 1 ? groups[0].name : pluralize(groups.size(), "group"),
      newest.started,
      field_or_empty(newest.fields, "commit").substr(0, 12),
      pluralize(launches.size(), "report")};
  std::erase(parts, "");
  return fmt::to_string(fmt::join(parts, " \xc2\xb7 "));
}

}  // namespace

std::vector<const CaseResult*> LatestResults::ok_cases(std::string_view command) const {
  std::vector<const CaseResult*> found;
  for (const CaseResult& result : cases) {
    if (result.status == Status::ok && result.id.starts_with(command)) found.push_back(&result);
  }
  return found;
}

void add_case_section(const LatestResults& latest, Page& page) {
  Table table{{case_headings()}, "<<>>>><"};
  table.rows[0][0].insert(0, latest.prefix);
  std::map<std::string, std::vector<std::string>> by_label;
  for (const CaseResult& result : latest.cases) {
    table.rows.push_back(case_row(result));
    table.rows.back().push_back(result.status == Status::ok ? result.digest : result.reason);
    by_label[result_label(result)].push_back(result.id);
  }
  table.rows[0].emplace_back("digest or reason");
  page.section("Cases",
               "The newest result of each. Of a run with several launches, it is the middle one.")
      .tables.push_back(std::move(table));

  const std::string all = pluralize(latest.cases.size(), "case");
  for (const auto& [label, ids] : by_label) {
    if (label != "right") {
      page.findings.push_back(
          {label == "wrong" || label == "failed" ? Severity::bad : Severity::warning,
           fmt::format("{}{} of {} {}: {}.", latest.prefix, ids.size(), all, label,
                       join_truncated(ids, 2))});
    } else if (by_label.size() == 1) {
      page.findings.push_back(
          {Severity::good,
           fmt::format("{}Every result has the bits of the reference ({}).", latest.prefix, all)});
    }
  }
}

Page compose_page(const LoadedLaunches& launches, const HistoryOptions& options,
                  const std::optional<Comparison>& comparison) {
  const std::vector<HistoryGroup> groups = find_history(launches.all, options);
  Page page{"fusedstep report", subtitle_of(launches.all, groups)};
  std::vector<LatestResults> latest_by_group;
  for (const HistoryGroup& group : groups) {
    latest_by_group.push_back(
        read_latest_results(group, groups.size() > 1 ? group.name + ": " : ""));
    add_warnings(group, latest_by_group.back().prefix, page);
  }
  if (!launches.read_errors.empty()) {
    page.findings.push_back(
        {Severity::warning,
         fmt::format("{} could not be read: {}.", pluralize(launches.read_errors.size(), "file"),
                     join_truncated(launches.read_errors))});
  }
  if (comparison) add_gate_section(*comparison, page);
  for (const auto add : {add_fleet_section, add_scaling_section, add_search_section,
                         add_kernel_section, add_collective_section, add_training_section}) {
    for (const LatestResults& latest : latest_by_group) add(latest, page);
  }
  add_nights_section(groups, page);
  add_history_section(groups, page);
  for (const LatestResults& latest : latest_by_group) add_case_section(latest, page);
  for (const HistoryGroup& group : groups) add_context_section(group, page);
  if (page.findings.empty())
    page.findings.push_back({Severity::warning, "The reports hold no cases."});
  return page;
}

}  // namespace fusedstep::results
