#include <algorithm>

#include <fmt/core.h>

#include <fusedstep/results/columns.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/results/units.hpp>

namespace fusedstep::results {
namespace {

constexpr std::string_view legend =
    "result    right: the same bits as the plain reference, at the size that is timed\n"
    "time      the median for one operation, on the slowest rank\n"
    "GB/s      for each rank: of memory traffic, or for comm, of the message before compression\n"
    "of limit  speed against a loop that only moves the same memory, with no link in between;\n"
    "          higher is better\n"
    "baseline  speed against the baseline; higher is better, and above 1x, this case is the "
    "faster\n";

}  // namespace

TextRow case_headings() {
  return {"case", "result", "time", "GB/s", "of limit", "against baseline"};
}

TextRow case_row(const CaseResult& result) {
  TextRow row{printable(result.id), result_label(result), "-", "-", "-", against_baseline(result)};
  if (const auto time = result.metric("time")) row[2] = format_seconds(*time);
  if (const auto rate = result.metric("bandwidth")) row[3] = fmt::format("{:.2f}", *rate / 1e9);
  if (const auto share = result.metric("limit_share"))
    row[4] = fmt::format("{:.0f}%", *share * 100);
  return row;
}

std::string format_table(const std::vector<CaseResult>& cases) {
  std::vector<TextRow> rows{case_headings()};
  for (const CaseResult& result : cases) rows.push_back(case_row(result));
  return fmt::format("{}\n{}{}", format_columns(rows, "<<>>><"), legend, format_reasons(cases));
}

std::string printable(std::string_view text) {
  std::string safe = valid_utf8(text);
  std::ranges::replace_if(safe, [](unsigned char c) { return c < 0x20 || c == 0x7f; }, '?');
  // Terminals also obey the controls from U+0080 to U+009F.
  for (std::size_t i = 0; i + 1 < safe.size(); ++i) {
    if (safe[i] == '\xc2' && (safe[i + 1] & 0xe0) == 0x80) safe.replace(i, 2, 1, '?');
  }
  return safe;
}

}  // namespace fusedstep::results
