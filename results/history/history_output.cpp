#include <cmath>

#include <fmt/core.h>

#include <fusedstep/results/columns.hpp>
#include <fusedstep/results/history/history_output.hpp>
#include <fusedstep/results/history/night_verdicts.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/results/text_format.hpp>

namespace fusedstep::results {
namespace {

/// Lists the nights of a nightly job that did more than pass.
std::string verdicts_text(const HistoryGroup& group) {
  const std::vector<NightVerdict> verdicts = night_verdicts(group);
  if (verdicts.empty()) return "";
  std::vector<TextRow> rows;
  for (const NightVerdict& verdict : verdicts) {
    if (!verdict.is_plain_pass || &verdict == &verdicts.back())
      rows.push_back({"", verdict.night, verdict.words});
  }
  std::string out = fmt::format("\nThe verdicts of {}:\n{}", pluralize(verdicts.size(), "night"),
                                format_columns(printable(rows), "<"));
  if (rows.size() < verdicts.size())
    out += fmt::format("  {} passed\n", pluralize(verdicts.size() - rows.size(), "other night"));
  return out + '\n';
}

std::string group_text(const HistoryGroup& group) {
  std::string out = fmt::format(
      "{}\n{} in {}, with {}\n", printable(group.name), pluralize(group.launches, "report"),
      pluralize(group.runs.size(), "run"), pluralize(group.series.size(), "case"));
  for (const Event& event : group.events) {
    out += fmt::format("\nAt {}:\n", printable(describe(*event.launch)));
    std::vector<TextRow> rows;
    rows.reserve(event.changes.size());
    for (const Change& change : event.changes)
      rows.push_back({"", group.series[change.series].name, change.description});
    out += format_columns(printable(rows), "<");
    for (const std::string& line : context_change_lines(event))
      out += fmt::format("    beside it, {}\n", printable(line));
  }
  out += verdicts_text(group);
  if (!group.unfinished.empty())
    out +=
        fmt::format("The run of {} did not finish.\n", printable(join_truncated(group.unfinished)));
  if (!group.planted.empty()) out += printable(group.planted.sentence()) + '\n';
  if (!group.events.empty()) return out;
  if (group.runs.size() >= 2 * min_segment_length) return out + "No case has changed.\n";
  return out + fmt::format("No digest has changed. It takes {} runs to see a level change.\n",
                           2 * min_segment_length);
}

json::object series_to_json(const Series& series) {
  json::object out{{"id", series.name}, {"runs", series.points.size()}};
  if (series.points.empty()) return out;
  out["metric"] = series.points.back().first.summary->metric;
  out["relative_to"] = to_string(series.relative_to);
  out["level"] = std::exp(series.segments.back().level);
  return out;
}

json::object group_to_json(const HistoryGroup& group) {
  json::array cases;
  json::array events;
  for (const Series& series : group.series) cases.push_back(series_to_json(series));
  for (const Event& event : group.events) {
    json::array changes;
    for (const Change& change : event.changes) {
      changes.push_back({{"id", group.series[change.series].name},
                         {"kind", to_string(change.kind)},
                         {"before", change.before},
                         {"after", change.after},
                         {"words", change.description}});
    }
    events.push_back({{"report", event.launch->name},
                      {"started", event.launch->started},
                      {"commit", field_or_empty(event.launch->fields, "commit")},
                      {"beside", to_json(event.context_changes)},
                      {"changes", std::move(changes)}});
  }
  json::array nights;
  for (const NightVerdict& verdict : night_verdicts(group)) {
    nights.push_back(
        {{"night", verdict.night}, {"exit_code", verdict.exit_code}, {"words", verdict.words}});
  }
  return {{"name", group.name},
          {"reports", group.launches},
          {"runs", group.runs.size()},
          {"unfinished", json::array(group.unfinished.begin(), group.unfinished.end())},
          {"planted", group.planted.as_json()},
          {"nights", std::move(nights)},
          {"cases", std::move(cases)},
          {"events", std::move(events)}};
}

}  // namespace

std::string describe(const Launch& launch) {
  std::string facts = launch.started;
  if (!launch.planted.empty())
    facts +=
        fmt::format("{}planted with {}", facts.empty() ? "" : ", ", join_truncated(launch.planted));
  return facts.empty() ? launch.name : fmt::format("{} ({})", launch.name, facts);
}

std::vector<std::string> context_change_lines(const Event& event) {
  std::vector<std::string> lines;
  lines.reserve(event.context_changes.size());
  for (const ContextDifference& difference : event.context_changes)
    lines.push_back(to_string(difference));
  if (event.previous->planted != event.launch->planted) {
    const auto listed = [](const Launch* launch) {
      return launch->planted.empty() ? "none" : join_truncated(launch->planted);
    };
    lines.insert(lines.begin(), to_string(ContextDifference{"planted", listed(event.previous),
                                                            listed(event.launch)}));
  }
  if (lines.empty() && event.previous != event.launch)
    lines.emplace_back("nothing that a report records has changed");
  return lines;
}

std::string format_text(const std::vector<HistoryGroup>& groups,
                        const std::vector<std::string>& read_errors) {
  std::string out;
  for (const HistoryGroup& group : groups)
    out.append(out.empty() ? 0 : 1, '\n').append(group_text(group));
  if (read_errors.empty()) return out;
  return out + fmt::format("\n{} could not be read.\n", pluralize(read_errors.size(), "file"));
}

json::value to_json(const std::vector<HistoryGroup>& groups,
                    const std::vector<std::string>& read_errors) {
  json::array all;
  for (const HistoryGroup& group : groups) all.push_back(group_to_json(group));
  return {{"schema", "fusedstep-history/1"},
          {"groups", std::move(all)},
          {"unread", json::array(read_errors.begin(), read_errors.end())}};
}

}  // namespace fusedstep::results
