#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include <fusedstep/results/page/topics.hpp>
#include <fusedstep/results/searches.hpp>

namespace fusedstep::results {
namespace {

using Style = Plot::Style;

/// The point of a plot at `x`, as a plot of its own.
Plot marked(const Plot& plot, const std::string& name, double x) {
  Plot mark{name, Style::dots};
  const auto found = std::ranges::find(plot.x, x);
  if (found != plot.x.end()) mark.add(x, plot.y[found - plot.x.begin()]);
  return mark;
}

Chart rate_chart(const Search& search, const std::string& name) {
  constexpr std::size_t most_points = 1000;
  Plot smoothed{"smoothed", Style::curve, search.numbers("lr"), search.numbers("smoothed")};
  Plot raw{"each step", Style::specks, smoothed.x, search.numbers("loss"), "doubt"};
  const Plot suggested = marked(smoothed, "suggested", search.number("lr"));
  // A loss that has blown up would flatten all before it.
  const double highest = raw.y.empty() || raw.y[0] <= 0 ? HUGE_VAL : 4 * raw.y[0];
  for (Plot* plot : {&smoothed, &raw}) {
    std::ranges::replace_if(plot->y, [&](double loss) { return loss > highest; }, no_value);
    plot->thin(most_points);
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
  Plot misfits{"did not fit", Style::alarms, {}, {}, "bad"};
  for (std::size_t i = 0; i < batches.size(); ++i) {
    if (!std::isfinite(batches[i])) continue;
    if (std::isfinite(rates[i])) {
      ran.emplace_back(batches[i], rates[i]);
    } else {
      misfits.add(batches[i], 0);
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
  if (!misfits.x.empty()) chart.plots.push_back(misfits);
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

void add_searches(const Snapshot& snapshot, Page& page) {
  constexpr std::size_t most_said = 6;
  std::size_t findings = 0;
  for (const CaseResult* result : snapshot.right("")) {
    const std::string name = snapshot.where + result->id;
    for (const auto& [key, draw] : {std::pair{"lr_search", &rate_chart},
                                    {"batch_search", &batch_chart},
                                    {"settings_search", &settings_chart}}) {
      if (const Search search(*result, key); !search.numbers("").empty())
        page.section("Searches", "Every trial of each tuner.").charts.push_back(draw(search, name));
    }
    for (const std::string& sentence : describe_searches(*result)) {
      ++findings;
      if (findings <= most_said)
        page.findings.push_back({Finding::Tone::plain, fmt::format("{}: {}", name, sentence)});
    }
  }
}

}  // namespace fusedstep::results
