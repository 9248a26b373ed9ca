#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <fusedstep/results/columns.hpp>
#include <fusedstep/results/page/chart.hpp>

// What a page says. All of its strings are plain text.
namespace fusedstep::results {

struct Finding {
  enum class Tone : std::uint8_t { bad, doubt, good, plain };

  Tone tone;
  std::string text;
};

struct Table {
  std::vector<TextRow> rows;  ///< The first has the headings.
  std::string sides = "<";    ///< As for `format_columns`.
};

/// That a section shows.
inline constexpr std::size_t most_charts = 48;

struct Section {
  std::string title;
  std::string about;
  std::vector<Chart> charts = {};
  std::vector<Table> tables = {};
  std::vector<Finding> tiles = {};  ///< A few words each, shown as a grid.
};

struct Page {
  std::string title, subtitle;
  std::vector<Finding> findings = {};
  std::vector<Section> sections = {};

  /// The one with this title, which is added if need be.
  Section& section(const std::string& heading, const std::string& about);
};

/// One file that loads nothing else. Without `chart_library`, the text of Chart.js, it has no
/// charts.
std::string format_html(const Page& page, std::string_view chart_library);

}  // namespace fusedstep::results
