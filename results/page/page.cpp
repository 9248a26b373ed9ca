#include <algorithm>
#include <array>

#include <fmt/core.h>

#include <fusedstep/results/markup.hpp>
#include <fusedstep/results/page/assets.hpp>
#include <fusedstep/results/page/page.hpp>
#include <fusedstep/results/text_format.hpp>

namespace fusedstep::results {
namespace {

// These limits keep a browser responsive.
constexpr std::size_t max_rows = 2000, max_findings = 24;

std::string replaced(std::string_view text, std::string_view old, std::string_view with) {
  std::string out;
  for (std::size_t at = text.find(old); at != std::string_view::npos; at = text.find(old)) {
    out.append(text.substr(0, at)).append(with);
    text.remove_prefix(at + old.size());
  }
  return out.append(text);
}

std::string left_out(std::size_t all, std::size_t limit, std::string_view noun) {
  if (all <= limit) return "";
  return fmt::format("<p class=\"about\">Left out: {}.</p>\n", pluralize(all - limit, noun));
}

std::string item_html(const Finding& finding) {
  // These are the classes of page.css, in the order of `Finding::Severity`.
  constexpr std::array classes{"bad", "doubt", "good", "plain"};
  return fmt::format("<li class=\"{}\">{}</li>\n",
                     classes.at(static_cast<std::size_t>(finding.severity)), as_xml(finding.text));
}

std::string findings_html(std::vector<Finding> findings) {
  std::ranges::stable_sort(findings, {}, &Finding::severity);
  std::string out = "<section id=\"findings\">\n<h2>Findings</h2>\n<ul>\n";
  for (std::size_t i = 0; i < std::min(findings.size(), max_findings); ++i)
    out += item_html(findings[i]);
  return out + "</ul>\n" + left_out(findings.size(), max_findings, "lesser finding") +
         "</section>\n";
}

std::string table_html(const Table& table) {
  std::string out = "<div class=\"table\"><table>\n";
  for (std::size_t row = 0; row < std::min(table.rows.size(), max_rows + 1); ++row) {
    out += "<tr>";
    for (std::size_t i = 0; i < table.rows[row].size(); ++i) {
      const bool is_number = table.alignment[std::min(i, table.alignment.size() - 1)] == '>';
      out += fmt::format("<{0}{1}>{2}</{0}>", row == 0 ? "th" : "td",
                         is_number ? " class=\"figure\"" : "", as_xml(table.rows[row][i]));
    }
    out += "</tr>\n";
  }
  return out + "</table></div>\n" + left_out(table.rows.size(), max_rows + 1, "row");
}

std::string chart_html(const Chart& chart) {
  // Every "<" is escaped, so that no text can close the script element.
  return fmt::format(
      "<figure{0}><figcaption>{1}</figcaption><div><canvas role=\"img\" aria-label=\"{1}\">"
      "</canvas></div>\n<script type=\"application/json\">{2}</script></figure>\n",
      chart.has_bars() ? " class=\"wide\"" : "", as_xml(chart.title),
      replaced(format_json(to_json(chart)), "<", "\\u003c"));
}

std::string section_html(const Section& section, std::size_t index, bool with_charts) {
  std::string out = fmt::format("<section id=\"s{}\">\n<h2>{}</h2>\n<p class=\"about\">{}</p>\n",
                                index, as_xml(section.title), as_xml(section.description));
  if (!section.tiles.empty()) {
    out += "<ul class=\"tiles\">\n";
    for (const Finding& tile : section.tiles) out += item_html(tile);
    out += "</ul>\n";
  }
  if (with_charts && !section.charts.empty()) {
    out += "<div class=\"charts\">\n";
    for (std::size_t i = 0; i < std::min(section.charts.size(), max_charts); ++i)
      out += chart_html(section.charts[i]);
    out += "</div>\n" + left_out(section.charts.size(), max_charts, "chart");
  }
  for (const Table& table : section.tables) {
    if (table.rows.size() > 1) out += table_html(table);
  }
  return out + "</section>\n";
}

}  // namespace

Section& Page::section(const std::string& heading, const std::string& description) {
  const auto found = std::ranges::find(sections, heading, &Section::title);
  return found != sections.end() ? *found : sections.emplace_back(Section{heading, description});
}

std::string format_html(const Page& page, std::string_view chart_library) {
  const bool with_charts = !chart_library.empty();
  std::string links;
  std::string sections;
  for (std::size_t i = 0; i < page.sections.size(); ++i) {
    if (!with_charts && page.sections[i].tables.empty()) continue;
    links += fmt::format("<a href=\"#s{}\">{}</a>", i, as_xml(page.sections[i].title));
    sections += section_html(page.sections[i], i, with_charts);
  }
  const std::string scripts =
      with_charts ? fmt::format("<script>{}</script>\n<script>{}</script>",
                                replaced(chart_library, "</script", "<\\/script"), assets::script)
                  : "<p class=\"about\">There are no charts, as this build has no Chart.js.</p>";
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<title>{0}</title>
<style>{1}</style>
</head>
<body>
<header><h1>{0}</h1><p class="about">{2}</p><nav>{3}</nav></header>
{4}{5}{6}
</body>
</html>
)",
                     as_xml(page.title), assets::style, as_xml(page.subtitle), links,
                     findings_html(page.findings), sections, scripts);
}

}  // namespace fusedstep::results
