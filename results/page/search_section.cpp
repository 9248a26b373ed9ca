#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include <fusedstep/results/page/sections.hpp>
#include <fusedstep/results/searches.hpp>

namespace fusedstep::results {
namespace {

using Style = Plot::Style;

/// Returns a plot that highlights the point of `plot` at `x`.
Plot marked(const Plot& plot, const std::string& name, double x) {
  Plot mark{name, Style::dots};
  const auto found = std::ranges::find(plot.x, x);
  if (found != plot.x.end()) mark.add(x, plot.y[found - plot.x.begin()]);
  return mark;
}

Chart rate_chart(const Search& search, const std::string& name) {
  constexpr std::size_t max_points = 1000;
  Plot smoothed{"smoothed", Style::curve, search.numbers("lr"), search.numbers("smoothed")};
  Plot raw{"each step", Style::small_dots, smoothed.x, search.numbers("loss"), "doubt"};
  const Plot suggested = marked(smoothed, "suggested", search.number("lr"));
  // A diverged loss is left out, since it would flatten the rest of the curve.
  const double highest = raw.y.empty() || raw.y[0] <= 0 ? HUGE_VAL : 4 * raw.y[0];
  for (Plot* plot : {&smoothed, &raw}) {
    std::ranges::replace_if(plot->y, [&](double loss) { return loss > highest; }, no_value);
    plot->downsample(max_points);
  }
  Chart chart{"Search for the rate: " + name, {"rate", Axis::Kind::log}, {"loss"}, {smoothed}};
  if (!suggested.x.empty()) chart.plots.push_back(suggested);
  chart.plots.push_back(raw);
  return chart;
}

Chart batch_chart(const Search& search, const std::string& name) {
  const std::vector<double> batches = search.numbers("batch");
  const std::vector<double> rates = search.numbers("samples_per_second");
  std::vector<std::pair<double, double>> ran;
  Plot out_of_memory{.name = "did not fit", .style = Style::markers, .colour = "bad"};
  for (std::size_t i = 0; i < batches.size(); ++i) {
    if (!std::isfinite(batches[i])) continue;
    if (std::isfinite(rates[i])) {
      ran.emplace_back(batches[i], rates[i]);
    } else {
      out_of_memory.add(batches[i], 0);
    }
  }
  std::ranges::sort(ran);
  Plot line{"ran", Style::line};
  for (const auto& [batch, rate] : ran) line.add(batch, rate);
  Chart chart{"Search for the batch: " + name,
              {"batch", Axis::Kind::doubling},
              {"samples a second", Axis::Kind::from_zero},
              {line, marked(line, "fastest", search.number("fastest")),
               marked(line, "largest", search.number("batch"))}};
  if (!out_of_memory.x.empty()) chart.plots.push_back(out_of_memory);
  return chart;
}

Chart settings_chart(const Search& search, const std::string& name) {
  const std::vector<std::string> knobs = search.texts("knob");
  const std::vector<std::string> values = search.texts("value");
  const std::vector<double> times = search.numbers("time");
  Chart chart{"Search for settings, before confirmation: " + name,
              {"time, ms", Axis::Kind::from_zero},
              {""},
              {{"default", Style::bars}, {"other", Style::bars}}};
  for (std::size_t i = 0; i < knobs.size(); ++i) {
    const bool is_default = i == 0 || knobs[i] != knobs[i - 1];
    chart.labels.push_back(fmt::format("{}={}", knobs[i], values[i]));
    chart.plots[0].x.push_back(is_default ? 1e3 * times[i] : no_value);
    chart.plots[1].x.push_back(is_default ? no_value : 1e3 * times[i]);
  }
  return chart;
}

}  // namespace

void add_search_section(const LatestResults& latest, Page& page) {
  constexpr std::size_t max_reported = 6;
  std::size_t findings = 0;
  for (const CaseResult* result : latest.ok_cases("")) {
    const std::string name = latest.prefix + result->id;
    for (const auto& [key, draw] : {std::pair{"lr_search", &rate_chart},
                                    {"batch_search", &batch_chart},
                                    {"settings_search", &settings_chart}}) {
      if (const Search search(*result, key); !search.numbers("").empty())
        page.section("Searches", "Every trial of each tuner.").charts.push_back(draw(search, name));
    }
    for (const std::string& sentence : describe_searches(*result)) {
      ++findings;
      if (findings <= max_reported)
        page.findings.push_back(
            {Finding::Severity::neutral, fmt::format("{}: {}", name, sentence)});
    }
  }
}

}  // namespace fusedstep::results
