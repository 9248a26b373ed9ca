#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/results/gate/comparison_output.hpp>
#include <fusedstep/results/gate/retest_output.hpp>
#include <fusedstep/results/history/history_output.hpp>
#include <fusedstep/results/history/night_verdicts.hpp>
#include <fusedstep/results/page/sections.hpp>
#include <fusedstep/results/text_format.hpp>

namespace fusedstep::results {
namespace {

using Severity = Finding::Severity;

Chart interval_chart(const Comparison& comparison) {
  constexpr std::size_t max_intervals = 40;
  std::vector<const CaseComparison*> shown;
  for (const CaseComparison& compared : comparison.cases) {
    if (compared.change) shown.push_back(&compared);
  }
  std::ranges::stable_sort(shown, {}, &CaseComparison::outcome);
  const double threshold = 100 * comparison.options.threshold;
  Chart chart{.title = shown.size() > max_intervals ? "The worst cases" : "Each case's change",
              .x = {"change from the base, %"},
              .y = {},
              .rules = {-threshold / (1 + threshold / 100), threshold}};
  shown.resize(std::min(shown.size(), max_intervals));
  for (const CaseComparison* compared : shown) {
    Plot& plot = chart.plot(std::string(to_string(compared->outcome)), Plot::Style::spans);
    if (compared->outcome <= GateOutcome::inconclusive)
      plot.colour = compared->passes ? "doubt" : "bad";
    if (compared->outcome == GateOutcome::faster) plot.colour = "good";
    plot.x.resize(chart.labels.size(), no_value);
    plot.y.resize(chart.labels.size(), no_value);
    plot.add(100 * (compared->change->low - 1), 100 * (compared->change->high - 1));
    chart.labels.push_back(compared->name);
  }
  return chart;
}

/// Returns the factor that converts a series' values to its chart's unit, and the title of that
/// axis.
std::pair<double, std::string> axis_for(const Series& series) {
  const CaseSummary& newest = *series.points.back().first.summary;
  if (series.relative_to == RelativeTo::limit) return {100, "% of limit, higher is better"};
  if (series.relative_to == RelativeTo::baseline) return {1, "x baseline, higher is better"};
  if (newest.unit == "B/s") return {1e-9, newest.metric + ", GB/s"};
  if (newest.unit != "s") return {1, newest.metric};
  const double seconds = series.points.back().value;
  if (seconds < 1e-3) return {1e6, newest.metric + ", us"};
  return seconds < 1 ? std::pair(1e3, newest.metric + ", ms")
                     : std::pair(1.0, newest.metric + ", s");
}

/// Labels each run by its date, or by its time if all runs are of one day.
std::vector<std::string> run_labels(const HistoryGroup& group) {
  const auto day = [](const Launch* launch) { return launch->started.substr(0, 10); };
  const bool one_day = day(group.runs.front()) == day(group.runs.back());
  std::vector<std::string> labels;
  for (const Launch* launch : group.runs) {
    const bool has_time =
        launch->started.size() >= 19 && group.runs.front()->started != group.runs.back()->started;
    labels.push_back(one_day && has_time ? launch->started.substr(11, 8) : day(launch));
    if (!has_time) labels.back() = fmt::format("run {}", labels.size());
  }
  return labels;
}

/// The runs at which a series changed, each with the kind of change.
using Marks = std::vector<std::pair<std::size_t, Change::Kind>>;

Chart series_chart(const std::string& title, const Series& series, const Marks& marks) {
  constexpr std::size_t max_points = 500;
  constexpr std::size_t max_marks = 100;
  const auto [factor, axis] = axis_for(series);
  // A ratio of times is drawn as a speed, as everywhere else.
  const auto shown = [&series, scale = factor](double value) {
    return series.relative_to == RelativeTo::none ? scale * value : scale / value;
  };
  Chart chart{.title = title, .x = {"", Axis::Kind::labels}, .y = {axis}};
  const auto run_of = [&](std::size_t point) {
    return static_cast<double>(series.points[point].first.run);
  };
  Plot runs{series.points.size() > max_points ? "medians of runs" : "runs",
            Plot::Style::small_dots};
  for (std::size_t i = 0; i < series.points.size(); ++i)
    runs.add(run_of(i), shown(series.points[i].value));
  runs.downsample(max_points);
  Plot level{"level", Plot::Style::level};
  for (const Segment& segment : series.segments) {
    for (const std::size_t point : {segment.begin, std::min(segment.end, series.points.size() - 1)})
      level.add(run_of(point), shown(std::exp(segment.level)));
    if (segment.begin > 0) chart.rules.push_back(run_of(segment.begin));
  }
  chart.plots = {runs, level};
  for (const auto& [run, kind] : marks | std::views::reverse | std::views::take(max_marks)) {
    if (kind == Change::Kind::level || kind == Change::Kind::missing) continue;
    const auto near =
        std::ranges::lower_bound(series.points.begin(), series.points.end() - 1, run, {},
                                 [](const RunValue& point) { return point.first.run; });
    Plot& plot =
        chart.plot(kind == Change::Kind::digest ? "changed bits" : std::string(to_string(kind)),
                   Plot::Style::markers);
    plot.colour = kind == Change::Kind::unconfirmed ? "doubt" : "bad";
    plot.add(static_cast<double>(run), shown(near->value));
  }
  return chart;
}

Finding event_finding(const std::string& prefix, const HistoryGroup& group, const Event& event) {
  std::vector<std::string> changes;
  Severity severity = Severity::good;
  for (const Change& change : event.changes) {
    changes.push_back(fmt::format("{} {}", group.series[change.series].name, change.description));
    const bool is_mild = change.kind == Change::Kind::unconfirmed ||
                         change.kind == Change::Kind::missing ||
                         (change.kind == Change::Kind::failed && change.recovered);
    if (!change.description.starts_with("faster"))
      severity = std::min(severity, is_mild ? Severity::warning : Severity::bad);
  }
  const std::vector<std::string> context_changes = context_change_lines(event);
  return {severity,
          fmt::format("{}At {}, {}.{}", prefix, describe(*event.launch), join_truncated(changes, 2),
                      context_changes.empty()
                          ? ""
                          : fmt::format(" Beside it, {}.", join_truncated(context_changes, 4)))};
}

struct SeriesToShow {
  const HistoryGroup* group;
  const Series* series;
  std::string title;
  Marks marks = {};
};

void add_events(const std::string& prefix, const HistoryGroup& group, Table& table, Page& page) {
  constexpr std::size_t max_listed = 3;
  for (const Event& event : group.events | std::views::reverse | std::views::take(max_listed))
    page.findings.push_back(event_finding(prefix, group, event));
  if (group.events.size() > max_listed) {
    page.findings.push_back(
        {Severity::warning,
         fmt::format("{}The history lists changes at {}.", prefix,
                     pluralize(group.events.size() - max_listed, "earlier run"))});
  }
  if (group.events.empty() && group.runs.size() >= 2 * min_segment_length)
    page.findings.push_back({Severity::good, fmt::format("{}No case has changed in {} runs.",
                                                         prefix, group.runs.size())});
  for (const Event& event : group.events | std::views::reverse) {
    std::string run = prefix + describe(*event.launch);
    std::string context_changes = fmt::to_string(fmt::join(context_change_lines(event), "; "));
    for (const Change& change : event.changes)
      table.rows.push_back({std::exchange(run, {}), group.series[change.series].name,
                            change.description, std::exchange(context_changes, {})});
  }
}

}  // namespace

void add_gate_section(const Comparison& comparison, Page& page) {
  std::vector<std::string> failing;
  for (const CaseComparison& compared : comparison.cases) {
    if (compared.passes) continue;
    std::string how(to_string(compared.outcome));
    if (compared.outcome == GateOutcome::slower) {
      how = compared.retest ? retest_note(*compared.retest)
                            : format_change(compared.change->next / compared.change->base);
    }
    failing.push_back(fmt::format("{} ({})", compared.name, how));
  }
  std::vector<std::string> sentences = summary_sentences(comparison);
  if (!failing.empty())
    sentences.insert(sentences.begin() + 1,
                     fmt::format("It fails on {}.", join_truncated(failing)));
  const bool is_in_doubt = comparison.count(GateOutcome::inconclusive) > 0 ||
                           comparison.count(GateOutcome::machine) > 0 ||
                           !comparison.remarks.empty() || comparison.first_night;
  const Severity passing = is_in_doubt ? Severity::warning : Severity::good;
  page.findings.push_back({comparison.exit_code() == 0 ? passing : Severity::bad,
                           fmt::to_string(fmt::join(sentences, " "))});

  Section& section = page.section("Gate", table_legend(comparison));
  if (Chart chart = interval_chart(comparison); !chart.plots.empty())
    section.charts.push_back(std::move(chart));
  section.tables = {{table_rows(comparison), "<<>>>><"}, {{{"differs", "base", "new"}}}};
  for (const auto& [name, before, after] : comparison.differences)
    section.tables.back().rows.push_back({name, before, after});
}

void add_nights_section(const std::vector<HistoryGroup>& groups, Page& page) {
  Table table{{{"night", "verdict"}}};
  for (const HistoryGroup& group : groups) {
    for (const NightVerdict& verdict : night_verdicts(group))
      table.rows.push_back({verdict.night, verdict.words});
  }
  if (table.rows.size() == 1) return;
  std::sort(table.rows.begin() + 1, table.rows.end(), std::greater());
  page.section("Nights", "What the gate said of each night, the newest first.")
      .tables.push_back(std::move(table));
}

void add_history_section(const std::vector<HistoryGroup>& groups, Page& page) {
  Table table{{{"run", "case", "change", "beside it"}}};
  std::vector<SeriesToShow> shown;
  for (const HistoryGroup& group : groups) {
    if (group.launches < 2) continue;
    const std::string prefix = groups.size() > 1 ? group.name + ": " : "";
    add_events(prefix, group, table, page);
    const std::size_t first = shown.size();
    for (const Series& series : group.series)
      shown.push_back({&group, &series, prefix + series.name});
    for (const Event& event : group.events) {
      for (const Change& change : event.changes)
        shown[first + change.series].marks.emplace_back(event.run, change.kind);
    }
  }
  std::erase_if(shown, [](const SeriesToShow& one) { return one.series->points.size() < 2; });
  if (shown.empty() && table.rows.size() == 1) return;
  std::ranges::stable_partition(shown, [](const SeriesToShow& one) { return !one.marks.empty(); });

  Section& section = page.section(
      "History",
      fmt::format(
          "Cases that changed come first. A dashed line marks the run at which a level changed, "
          "which takes {} runs on each side.",
          min_segment_length));
  section.tables.push_back(std::move(table));
  section.charts.resize(shown.size());
  for (std::size_t i = 0; i < std::min(shown.size(), max_charts); ++i) {
    section.charts[i] = series_chart(shown[i].title, *shown[i].series, shown[i].marks);
    section.charts[i].labels = run_labels(*shown[i].group);
  }
}

}  // namespace fusedstep::results
