#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <fusedstep/results/json.hpp>

// The description of a chart, which charts.js draws in the browser. A value that is not finite
// leaves a gap.
namespace fusedstep::results {

struct Axis {
  /// `doubling` and `bytes` are logarithmic, with ticks at powers of two. On a `labels` axis, the
  /// value i stands for `Chart::labels[i]`.
  enum class Kind : std::uint8_t { linear, from_zero, log, doubling, bytes, labels };

  std::string title;
  Kind kind = Kind::linear;
};

/// One data series of a chart.
struct Plot {
  enum class Style : std::uint8_t {
    bars,   ///< A horizontal bar from 0 to `x` for each label.
    spans,  ///< A horizontal bar from `x` to `y` for each label.
    line,
    curve,  ///< A line without dots.
    dashed,
    dots,
    small_dots,
    level,   ///< A line without dots, in front of `small_dots`.
    markers  ///< Large triangles.
  };

  std::string name;
  Style style;
  std::vector<double> x = {}, y = {};
  /// "bad" (red), "good" (green) or "doubt" (grey). If it is empty, the next colour of the palette
  /// is used.
  std::string colour = {};

  void add(double at, double value) {
    x.push_back(at);
    y.push_back(value);
  }
  /// Replaces groups of consecutive points by their median, so that at most `limit` remain.
  void downsample(std::size_t limit);
};

struct Chart {
  std::string title;
  Axis x, y;
  std::vector<Plot> plots = {};
  std::vector<std::string> labels = {};
  std::vector<double> rules = {};  ///< The x of each vertical dashed line.

  /// Returns the plot with this name and style, and adds it if there is none.
  Plot& plot(const std::string& name, Plot::Style style);
  bool has_bars() const { return !plots.empty() && plots[0].style <= Plot::Style::spans; }
};

json::value to_json(const Chart& chart);

}  // namespace fusedstep::results
