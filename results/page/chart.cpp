#include <algorithm>
#include <array>
#include <cmath>

#include <fusedstep/results/page/chart.hpp>
#include <fusedstep/results/report.hpp>

namespace fusedstep::results {
namespace {

json::object axis_to_json(const Axis& axis) {
  constexpr std::array names{"linear", "from_zero", "log", "doubling", "bytes", "labels"};
  return {{"title", axis.title}, {"kind", names.at(static_cast<std::size_t>(axis.kind))}};
}

}  // namespace

void Plot::downsample(std::size_t limit) {
  const std::size_t run = (x.size() + limit - 1) / limit;
  if (run < 2) return;
  Plot downsampled{.name = name, .style = style, .colour = colour};
  for (std::size_t begin = 0; begin < x.size(); begin += run) {
    const std::size_t end = std::min(begin + run, x.size());
    std::vector<double> values(y.data() + begin, y.data() + end);
    std::erase_if(values, [](double value) { return !std::isfinite(value); });
    downsampled.add(x[(begin + end) / 2], median(values));
  }
  *this = std::move(downsampled);
}

Plot& Chart::plot(const std::string& name, Plot::Style style) {
  const auto found = std::ranges::find_if(
      plots, [&](const Plot& one) { return one.name == name && one.style == style; });
  return found != plots.end() ? *found : plots.emplace_back(Plot{name, style});
}

json::value to_json(const Chart& chart) {
  constexpr std::array styles{"bars", "spans",      "line",  "curve",  "dashed",
                              "dots", "small_dots", "level", "markers"};
  const auto list = [](const auto& items) { return json::array(items.begin(), items.end()); };
  json::array plots;
  for (const Plot& plot : chart.plots) {
    plots.push_back({{"name", plot.name},
                     {"style", styles.at(static_cast<std::size_t>(plot.style))},
                     {"colour", plot.colour},
                     {"x", list(plot.x)},
                     {"y", list(plot.y)}});
  }
  return {{"x", axis_to_json(chart.x)},
          {"y", axis_to_json(chart.y)},
          {"labels", list(chart.labels)},
          {"rules", list(chart.rules)},
          {"plots", std::move(plots)}};
}

}  // namespace fusedstep::results
