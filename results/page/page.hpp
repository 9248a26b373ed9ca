#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <fusedstep/results/columns.hpp>
#include <fusedstep/results/page/chart.hpp>

// The content of the HTML page of `report`. All strings are plain text, which `format_html`
// escapes.
namespace fusedstep::results {

/// One sentence of the summary at the top of the page. The worst come first.
struct Finding {
  enum class Severity : std::uint8_t { bad, warning, good, neutral };

  Severity severity;
  std::string text;
};

struct Table {
  std::vector<TextRow> rows;    ///< The first row has the headings.
  std::string alignment = "<";  ///< As for `format_columns`.
};

/// A section shows at most this many charts.
inline constexpr std::size_t max_charts = 48;

struct Section {
  std::string title;
  std::string description;
  std::vector<Chart> charts = {};
  std::vector<Table> tables = {};
  std::vector<Finding> tiles = {};  ///< Short labels, such as hosts, shown as a grid.
};

struct Page {
  std::string title, subtitle;
  std::vector<Finding> findings = {};
  std::vector<Section> sections = {};

  /// Returns the section with this title, and adds it if there is none.
  Section& section(const std::string& heading, const std::string& description);
};

/// Returns a self-contained HTML file. `chart_library` is the source of Chart.js. If it is empty,
/// the page has no charts.
std::string format_html(const Page& page, std::string_view chart_library);

}  // namespace fusedstep::results
