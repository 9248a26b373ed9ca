#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/results/gate/comparison_output.hpp>
#include <fusedstep/results/gate/retest_output.hpp>
#include <fusedstep/results/markup.hpp>
#include <fusedstep/results/table.hpp>

namespace fusedstep::results {
namespace {

std::string markdown_table(std::vector<TextRow> rows) {
  for (TextRow& row : rows) std::ranges::transform(row, row.begin(), as_markdown);
  rows.insert(rows.begin() + 1, TextRow(rows[0].size(), "---"));
  std::string out;
  for (const TextRow& row : rows) out += fmt::format("| {} |\n", fmt::join(row, " | "));
  return out;
}

struct JunitCase {
  std::string name;
  std::string_view element;  ///< "failure", "error", "skipped", or empty for a pass.
  std::string message;
};

/// `row` is the case's row of `table_rows`.
JunitCase junit_case(const CaseComparison& compared, const TextRow& row) {
  JunitCase entry{.name = compared.name, .element = "", .message = row[1]};
  if (compared.change)
    entry.message += fmt::format(": {} -> {}, {} ({})", row[2], row[3], row[4], row[5]);
  if (!row[6].empty()) entry.message += fmt::format("; {}", row[6]);
  if (compared.outcome <= GateOutcome::inconclusive) entry.element = "skipped";
  if (!compared.passes)
    entry.element = compared.outcome <= GateOutcome::slower ? "failure" : "error";
  return entry;
}

json::object case_comparison_to_json(const CaseComparison& compared) {
  json::object out{{"id", compared.name},
                   {"verdict", to_string(compared.outcome)},
                   {"passes", compared.passes},
                   {"notes", json::array(compared.notes.begin(), compared.notes.end())}};
  if (const std::optional<MetricChange>& change = compared.change) {
    out["metric"] = change->metric;
    out["relative_to"] = to_string(change->relative_to);
    out["unit"] = change->unit;
    out["base"] = {{"value", change->base}, {"launches", change->base_launches}};
    out["new"] = {{"value", change->next}, {"launches", change->next_launches}};
    out["change"] = change->next / change->base - 1;
    out["interval"] = json::array{change->low - 1, change->high - 1};
    out["noise"] = {{"value", change->noise}, {"assumed", change->noise_is_assumed}};
    if (change->launches_needed > 0) out["launches_needed"] = change->launches_needed;
  }
  if (compared.retest) out["retest"] = to_json(*compared.retest);
  return out;
}

}  // namespace

std::string format_text(const Comparison& comparison) {
  std::string out =
      fmt::format("{}\n{}\n", format_columns(printable(table_rows(comparison)), "<<>>>><"),
                  table_legend(comparison));
  if (!comparison.differences.empty()) out += "\nThe sides differ in:\n";
  for (const ContextDifference& difference : comparison.differences)
    out += fmt::format("  {}\n", printable(to_string(difference)));
  out += '\n';
  for (const std::string& sentence : summary_sentences(comparison))
    out += printable(sentence) + '\n';
  return out;
}

std::string format_markdown(const Comparison& comparison) {
  std::string out;
  for (const std::string& sentence : summary_sentences(comparison))
    out += fmt::format("{0}{1}{0}\n\n", out.empty() ? "**" : "", as_markdown(sentence));
  out += fmt::format("{}\n{}\n", markdown_table(table_rows(comparison)), table_legend(comparison));
  if (comparison.differences.empty()) return out;
  std::vector<TextRow> rows{{"differs", "base", "new"}};
  for (const auto& [name, before, after] : comparison.differences)
    rows.push_back({name, before, after});
  return out + '\n' + markdown_table(rows);
}

std::string format_junit(const Comparison& comparison) {
  const std::vector<TextRow> rows = table_rows(comparison);
  std::vector<JunitCase> entries;
  entries.reserve(rows.size());
  for (std::size_t i = 0; i < comparison.cases.size(); ++i)
    entries.push_back(junit_case(comparison.cases[i], rows[i + 1]));
  for (const std::string& name : comparison.unfinished)
    entries.push_back(
        {name, comparison.options.allow_failed ? "skipped" : "error", "the run did not finish"});
  if (comparison.first_night) {
    for (JunitCase& entry : entries)
      entry.element = entry.element.empty() ? "skipped" : entry.element;
  }
  if (!comparison.has_evidence())
    entries.push_back({"the whole comparison", "error", "no digest or measurement was compared"});

  const auto count = [&](std::string_view element) {
    return std::ranges::count(entries, element, &JunitCase::element);
  };
  std::string out = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "<testsuite name=\"fusedstep compare\" tests=\"{}\" failures=\"{}\" errors=\"{}\" "
      "skipped=\"{}\">\n",
      entries.size(), count("failure"), count("error"), count("skipped"));
  for (const auto& [name, element, message] : entries) {
    out += fmt::format(R"(  <testcase classname="fusedstep" name="{}">)", as_xml(name));
    if (!element.empty()) out += fmt::format(R"(<{} message="{}"/>)", element, as_xml(message));
    out += fmt::format("<system-out>{}</system-out></testcase>\n", as_xml(message));
  }
  out += "  <system-out>";
  for (const std::string& sentence : summary_sentences(comparison)) out += as_xml(sentence) + '\n';
  for (const ContextDifference& difference : comparison.differences)
    out += as_xml(to_string(difference)) + '\n';
  return out + "</system-out>\n</testsuite>\n</testsuites>\n";
}

json::value to_json(const Comparison& comparison) {
  json::array cases;
  for (const CaseComparison& compared : comparison.cases)
    cases.push_back(case_comparison_to_json(compared));
  const std::vector<std::string> summary = summary_sentences(comparison);
  return {{"schema", "fusedstep-comparison/1"},
          {"passes", comparison.exit_code() == 0},
          {"exit_code", comparison.exit_code()},
          {"first_night", comparison.first_night},
          {"summary", json::array(summary.begin(), summary.end())},
          {"threshold", comparison.options.threshold},
          {"launches", {{"base", comparison.base_launches}, {"new", comparison.next_launches}}},
          {"unfinished", json::array(comparison.unfinished.begin(), comparison.unfinished.end())},
          {"digests",
           {{"compared", comparison.digests_compared()}, {"agreed", comparison.digests_agreed()}}},
          {"planted", json::object{{"base", comparison.planted_in_base.as_json()},
                                   {"new", comparison.planted_in_next.as_json()}}},
          {"differences", to_json(comparison.differences)},
          {"cases", std::move(cases)}};
}

}  // namespace fusedstep::results
