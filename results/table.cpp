#include <algorithm>
#include <array>

#include <fmt/core.h>

#include <fusedstep/results/table.hpp>

namespace fusedstep::results {
namespace {

using TableRow = std::array<std::string, 6>;

constexpr std::string_view legend =
    "result    right: the same bits as the plain reference, at the size that is timed\n"
    "time      the median for one operation, on the slowest rank\n"
    "GB/s      for each rank: of memory traffic, or for comm, of the message before compression\n"
    "of limit  speed against a loop that only moves the same memory, with no link in between\n"
    "baseline  above 1x, this case is the faster\n";

std::string format_seconds(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.1f} us", seconds * 1e6);
  if (seconds < 1) return fmt::format("{:.2f} ms", seconds * 1e3);
  return fmt::format("{:.2f} s", seconds);
}

std::string verdict_of(const CaseResult& result) {
  if (result.status != Status::ok) return std::string(to_string(result.status));
  return result.digest.empty() ? "unchecked" : "right";
}

TableRow row_of(const CaseResult& result) {
  TableRow row{printable(result.id), verdict_of(result), "-", "-", "-", "-"};
  for (const auto& [name, metric] : result.metrics) {
    if (name == "time") row[2] = format_seconds(metric.value);
    if (name == "bandwidth") row[3] = fmt::format("{:.2f}", metric.value / 1e9);
    if (name == "limit_share") row[4] = fmt::format("{:.0f}%", metric.value * 100);
    if (name == "speedup" && result.companions.contains("baseline")) {
      row[5] = fmt::format("{:5.2f}x {}", metric.value,
                           printable(result.companions.at("baseline").name));
    }
  }
  return row;
}

}  // namespace

std::string format_table(const std::vector<CaseResult>& cases) {
  std::vector<TableRow> rows{{"case", "result", "time", "GB/s", "of limit", "against baseline"}};
  for (const CaseResult& result : cases) rows.push_back(row_of(result));
  std::array<std::size_t, 5> width{};
  for (const TableRow& row : rows) {
    for (std::size_t i = 0; i < width.size(); ++i) width[i] = std::max(width[i], row[i].size());
  }

  std::string out;
  for (const TableRow& row : rows) {
    out += fmt::format("{:<{}}  {:<{}}  {:>{}}  {:>{}}  {:>{}}  {}\n", row[0], width[0], row[1],
                       width[1], row[2], width[2], row[3], width[3], row[4], width[4], row[5]);
  }
  out += '\n';
  out += legend;
  for (const CaseResult& result : cases) {
    if (result.status == Status::ok) continue;
    out += fmt::format("\n{}: {}\n  {}\n", to_string(result.status), printable(result.id),
                       printable(result.reason));
  }
  return out;
}

std::string format_bytes(double bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.2f} {}", bytes, units[unit]);
}

std::string printable(std::string_view text) {
  std::string safe(text);
  std::ranges::replace_if(safe, [](unsigned char c) { return c < 0x20 || c == 0x7f; }, '?');
  return safe;
}

}  // namespace fusedstep::results
