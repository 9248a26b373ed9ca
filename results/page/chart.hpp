#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <fusedstep/results/json.hpp>

// What charts.js draws. A value that is not finite leaves a gap.
namespace fusedstep::results {

struct Axis {
  /// `doubling` and `bytes` are marked at powers of two. `labels` names whole numbers by the
  /// chart's labels.
  enum class Kind : std::uint8_t { linear, from_zero, log, doubling, bytes, labels };

  std::string title;
  Kind kind = Kind::linear;
};

struct Plot {
  enum class Style : std::uint8_t {
    bars,   ///< For each label, from 0 to `x`.
    spans,  ///< For each label, from `x` to `y`.
    line,
    curve,  ///< A line without dots.
    dashed,
    dots,
    specks,
    level,
    alarms
  };

  std::string name;
  Style style;
  std::vector<double> x = {}, y = {};
  /// "bad", "good" or "doubt". Others take the next of a palette.
  std::string colour = {};

  void add(double at, double value) {
    x.push_back(at);
    y.push_back(value);
  }
  /// Replaces equal runs of points by their medians, so that at most so many remain.
  void thin(std::size_t most);
};

struct Chart {
  std::string title;
  Axis x, y;
  std::vector<Plot> plots = {};
  std::vector<std::string> labels = {};
  std::vector<double> rules = {};  ///< Upright lines.

  /// The one with this name, which is added if need be.
  Plot& plot(const std::string& name, Plot::Style style);
  bool has_bars() const { return !plots.empty() && plots[0].style <= Plot::Style::spans; }
};

json::value to_json(const Chart& chart);

}  // namespace fusedstep::results
