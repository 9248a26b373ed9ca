#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/results/gate/comparison_output.hpp>
#include <fusedstep/results/history/history_output.hpp>
#include <fusedstep/results/page/topics.hpp>
#include <fusedstep/results/words.hpp>

namespace fusedstep::results {
namespace {

using Tone = Finding::Tone;

Chart interval_chart(const Comparison& comparison) {
  constexpr std::size_t most_intervals = 40;
  std::vector<const Judged*> shown;
  for (const Judged& judged : comparison.cases) {
    if (judged.shift) shown.push_back(&judged);
  }
  std::ranges::stable_sort(shown, {}, &Judged::verdict);
  const double threshold = 100 * comparison.options.threshold;
  Chart chart{.title = shown.size() > most_intervals ? "The worst cases" : "Each case's change",
              .x = {"change from the base, %"},
              .y = {},
              .rules = {-threshold / (1 + threshold / 100), threshold}};
  shown.resize(std::min(shown.size(), most_intervals));
  for (const Judged* judged : shown) {
    Plot& plot = chart.plot(std::string(to_string(judged->verdict)), Plot::Style::spans);
    if (judged->verdict <= Verdict::inconclusive) plot.colour = judged->passes ? "doubt" : "bad";
    if (judged->verdict == Verdict::faster) plot.colour = "good";
    plot.x.resize(chart.labels.size(), no_value);
    plot.y.resize(chart.labels.size(), no_value);
    plot.add(100 * (judged->shift->low - 1), 100 * (judged->shift->high - 1));
    chart.labels.push_back(judged->name);
  }
  return chart;
}

/// The factor and the title of an axis for such values.
std::pair<double, std::string> axis_for(const Series& series) {
  const Reading& like = *series.points.back().first.reading;
  if (series.scale != Scale::none) return {1, fmt::format("time over {}", to_string(series.scale))};
  if (like.unit == "B/s") return {1e-9, like.metric + ", GB/s"};
  if (like.unit != "s") return {1, like.metric};
  const double seconds = series.points.back().value;
  if (seconds < 1e-3) return {1e6, like.metric + ", us"};
  return seconds < 1 ? std::pair(1e3, like.metric + ", ms") : std::pair(1.0, like.metric + ", s");
}

/// The day of each run, and its time too if they are all of one day.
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

using Marks = std::vector<std::pair<std::size_t, Change::Kind>>;

Chart series_chart(const std::string& title, const Series& series, const Marks& marks) {
  constexpr std::size_t most_points = 500;
  constexpr std::size_t most_marks = 100;
  const auto [factor, axis] = axis_for(series);
  Chart chart{title, {"", Axis::Kind::labels}, {axis}};
  const auto run_of = [&](std::size_t point) {
    return static_cast<double>(series.points[point].first.run);
  };
  Plot runs{series.points.size() > most_points ? "medians of runs" : "runs", Plot::Style::specks};
  for (std::size_t i = 0; i < series.points.size(); ++i)
    runs.add(run_of(i), factor * series.points[i].value);
  runs.thin(most_points);
  Plot level{"level", Plot::Style::level};
  for (const Plateau& plateau : series.plateaus) {
    for (const std::size_t point : {plateau.begin, std::min(plateau.end, series.points.size() - 1)})
      level.add(run_of(point), factor * std::exp(plateau.level));
    if (plateau.begin > 0) chart.rules.push_back(run_of(plateau.begin));
  }
  chart.plots = {runs, level};
  for (const auto& [run, kind] : marks | std::views::reverse | std::views::take(most_marks)) {
    if (kind == Change::Kind::level || kind == Change::Kind::missing) continue;
    const auto near =
        std::ranges::lower_bound(series.points.begin(), series.points.end() - 1, run, {},
                                 [](const Point& point) { return point.first.run; });
    Plot& plot =
        chart.plot(kind == Change::Kind::digest ? "changed bits" : std::string(to_string(kind)),
                   Plot::Style::alarms);
    plot.colour = kind == Change::Kind::unconfirmed ? "doubt" : "bad";
    plot.add(static_cast<double>(run), factor * near->value);
  }
  return chart;
}

Finding event_finding(const std::string& where, const HistoryGroup& group, const Event& event) {
  std::vector<std::string> changes;
  Tone tone = Tone::good;
  for (const Change& change : event.changes) {
    changes.push_back(fmt::format("{} {}", group.series[change.series].name, change.words));
    const bool is_mild = change.kind == Change::Kind::unconfirmed ||
                         change.kind == Change::Kind::missing ||
                         (change.kind == Change::Kind::failed && change.is_over);
    if (!change.words.starts_with("faster"))
      tone = std::min(tone, is_mild ? Tone::doubt : Tone::bad);
  }
  const std::vector<std::string> beside = beside_lines(event);
  return {tone,
          fmt::format("{}At {}, {}.{}", where, describe(*event.launch), some_of(changes, 2),
                      beside.empty() ? "" : fmt::format(" Beside it, {}.", some_of(beside, 4)))};
}

struct SeriesToShow {
  const HistoryGroup* group;
  const Series* series;
  std::string title;
  Marks marks = {};
};

void add_events(const std::string& where, const HistoryGroup& group, Table& table, Page& page) {
  constexpr std::size_t most_told = 3;
  for (const Event& event : group.events | std::views::reverse | std::views::take(most_told))
    page.findings.push_back(event_finding(where, group, event));
  if (group.events.size() > most_told) {
    page.findings.push_back(
        {Tone::doubt, fmt::format("{}The history lists changes at {}.", where,
                                  counted(group.events.size() - most_told, "earlier run"))});
  }
  if (group.events.empty() && group.runs.size() >= 2 * least_stay)
    page.findings.push_back(
        {Tone::good, fmt::format("{}No case has changed in {} runs.", where, group.runs.size())});
  for (const Event& event : group.events | std::views::reverse) {
    std::string run = where + describe(*event.launch);
    std::string beside = fmt::to_string(fmt::join(beside_lines(event), "; "));
    for (const Change& change : event.changes)
      table.rows.push_back({std::exchange(run, {}), group.series[change.series].name, change.words,
                            std::exchange(beside, {})});
  }
}

}  // namespace

void add_gate(const Comparison& comparison, Page& page) {
  std::vector<std::string> refused;
  for (const Judged& judged : comparison.cases) {
    if (judged.passes) continue;
    const std::string how = judged.verdict == Verdict::slower
                                ? format_change(judged.shift->next / judged.shift->base)
                                : std::string(to_string(judged.verdict));
    refused.push_back(fmt::format("{} ({})", judged.name, how));
  }
  std::vector<std::string> sentences = sum_up(comparison);
  if (!refused.empty())
    sentences.insert(sentences.begin() + 1, fmt::format("It fails on {}.", some_of(refused)));
  const Tone passing = comparison.count(Verdict::inconclusive) > 0 ? Tone::doubt : Tone::good;
  page.findings.push_back({comparison.exit_code() == 0 ? passing : Tone::bad,
                           fmt::to_string(fmt::join(sentences, " "))});

  Section& section = page.section("Gate", legend_of(comparison));
  if (Chart chart = interval_chart(comparison); !chart.plots.empty())
    section.charts.push_back(std::move(chart));
  section.tables = {{rows_of(comparison), "<<>>>><"}, {{{"differs", "base", "new"}}}};
  for (const auto& [name, before, after] : comparison.differences)
    section.tables.back().rows.push_back({name, before, after});
}

void add_history(const std::vector<HistoryGroup>& groups, Page& page) {
  Table table{{{"run", "case", "change", "beside it"}}};
  std::vector<SeriesToShow> shown;
  for (const HistoryGroup& group : groups) {
    if (group.launches < 2) continue;
    const std::string where = groups.size() > 1 ? group.name + ": " : "";
    add_events(where, group, table, page);
    const std::size_t first = shown.size();
    for (const Series& series : group.series)
      shown.push_back({&group, &series, where + series.name});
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
          least_stay));
  section.tables.push_back(std::move(table));
  section.charts.resize(shown.size());
  for (std::size_t i = 0; i < std::min(shown.size(), most_charts); ++i) {
    section.charts[i] = series_chart(shown[i].title, *shown[i].series, shown[i].marks);
    section.charts[i].labels = run_labels(*shown[i].group);
  }
}

}  // namespace fusedstep::results
