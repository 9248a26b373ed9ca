#include <algorithm>

#include <fmt/core.h>

#include <fusedstep/results/page/sections.hpp>
#include <fusedstep/results/sweep/scaling.hpp>
#include <fusedstep/results/text_format.hpp>

namespace fusedstep::results {
namespace {

using Style = Plot::Style;

Chart scaling_chart(const Scaling& scaling, const std::string& prefix) {
  const std::vector<ScalingPoint>& points = scaling.points;
  Chart chart{
      fmt::format("{}{} scaling: {}", prefix, scaling.is_weak() ? "Weak" : "Strong", scaling.name),
      {"ranks times threads", Axis::Kind::doubling},
      {"speed-up", Axis::Kind::doubling}};
  const bool by_threads =
      std::ranges::count(points, points[0].ranks, &ScalingPoint::ranks) == std::ssize(points);
  for (const ScalingPoint& point : points) {
    const std::string name = by_threads
                                 ? pluralize(static_cast<std::size_t>(point.ranks), "rank")
                                 : pluralize(static_cast<std::size_t>(point.threads), "thread");
    chart.plot(name, Style::line).add(point.cores(), point.speedup);
  }
  for (const ScalingPoint& point : points) {
    if (!point.oversubscribed()) continue;
    Plot& marks = chart.plot("threads shared CPUs", Style::markers);
    marks.colour = "bad";
    marks.add(point.cores(), point.speedup);
  }
  const double fewest = points.front().cores();
  const double most = points.back().cores();
  chart.plots.push_back({"ideal", Style::dashed, {fewest, most}, {1, most / fewest}, "doubt"});
  return chart;
}

Chart projection_chart(const Scaling& scaling, const std::string& prefix) {
  Chart chart{fmt::format("{}Projection to 1,024 ranks: {}", prefix, scaling.name),
              {"ranks", Axis::Kind::doubling},
              {"efficiency, %", Axis::Kind::from_zero},
              {{"measured", Style::line}, {"projected", Style::dashed}}};
  for (const ScalingPoint& point : scaling.points) {
    if (point.threads == scaling.projection[0].threads && !point.oversubscribed())
      chart.plots[0].add(point.ranks, 100 * point.efficiency);
  }
  for (const ScalingPoint& point : scaling.projection)
    chart.plots[1].add(point.ranks, 100 * point.efficiency);
  chart.plots.push_back(
      {"ideal", Style::dashed, {chart.plots[0].x[0], projected_ranks}, {100, 100}, "doubt"});
  return chart;
}

void add_digest_finding(const std::vector<Scaling>& scalings, const std::string& prefix,
                        Page& page) {
  std::vector<std::string> broken;
  std::size_t held = 0;
  for (const Scaling& scaling : scalings) {
    if (scaling.digest_held() == false) broken.push_back(scaling.name);
    held += scaling.digest_held() == true ? 1 : 0;
  }
  if (!broken.empty()) {
    page.findings.push_back(
        {Finding::Severity::bad,
         fmt::format("{}The digest did not hold across ranks and threads in {}.", prefix,
                     join_truncated(broken))});
  } else if (held > 0) {
    page.findings.push_back(
        {Finding::Severity::good,
         fmt::format("{}The digest held across ranks and threads in {} series.", prefix, held)});
  }
}

}  // namespace

void add_scaling_section(const LatestResults& latest, Page& page) {
  constexpr std::size_t max_reported = 4;
  const std::vector<Scaling> scalings = scalings_of(latest.cases);
  if (scalings.empty()) return;
  add_digest_finding(scalings, latest.prefix, page);
  Table table{{{latest.prefix + "series", "kind", "ranks", "threads", "speed-up", "efficiency",
                "projected at 1,024 ranks"}},
              "<<>"};
  for (const Scaling& scaling : scalings) {
    const ScalingPoint& last = scaling.points.back();
    table.rows.push_back(
        {scaling.name, scaling.is_weak() ? "weak" : "strong", fmt::format("{}", last.ranks),
         fmt::format("{}", last.threads), fmt::format("{:.2f}x", last.speedup),
         fmt::format("{:.0f}%", 100 * last.efficiency),
         scaling.projection.empty()
             ? "-"
             : fmt::format("{:.3g}%", 100 * scaling.projection.back().efficiency)});
    if (table.rows.size() > max_reported + 1) continue;
    page.findings.push_back(
        {Finding::Severity::neutral,
         fmt::format("{}{} scales {:.2f}x from {} to {} threads in all, at {:.0f}% efficiency. {}",
                     latest.prefix, scaling.name, last.speedup, scaling.points[0].cores(),
                     last.cores(), 100 * last.efficiency, describe_projection(scaling))});
  }
  Section& section = page.section(
      "Scaling",
      "Work in a second, against the point with the fewest threads in all. A projection extends "
      "time = a + b / ranks, and knows of no slower link beyond the measured ranks.");
  for (const Scaling& scaling : scalings) {
    section.charts.push_back(scaling_chart(scaling, latest.prefix));
    if (!scaling.projection.empty())
      section.charts.push_back(projection_chart(scaling, latest.prefix));
  }
  section.tables.push_back(std::move(table));
}

}  // namespace fusedstep::results
