#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include <fusedstep/results/columns.hpp>
#include <fusedstep/results/comm_table.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/results/units.hpp>

namespace fusedstep::results {
namespace {

constexpr std::string_view comm_legend =
    "result    right: the same bits as the plain reference; #wrong counts the values that differ\n"
    "time      the median for one operation, on the slowest rank, codec included\n"
    "algbw     size over time, in GB/s; busbw is what a link would carry uncompressed "
    "(nccl-tests)\n"
    "wire      what rank 0 sends\n"
    "in codec  the time that the slowest rank spends encoding, adding and decoding\n"
    "error     the result's distance from the exact one, over that one's norm\n"
    "of limit  speed against a loop that only moves the same memory, with no link in between;\n"
    "          higher is better\n"
    "baseline  speed against the baseline; higher is better, and above 1x, this case is the "
    "faster\n";

double size_of(const CaseResult& result) { return result.params.at("bytes").to_number<double>(); }

std::string short_size(double bytes) {
  std::string text = format_bytes(bytes);
  if (const std::size_t zeros = text.find(".00 "); zeros != std::string::npos) text.erase(zeros, 3);
  return text;
}

TextRow row_of(const CaseResult& result, const std::string& name) {
  const auto cell = [&](const char* metric, const auto& format) {
    const std::optional<double> value = result.metric(metric);
    return value ? format(*value) : "-";
  };
  const auto detail = [&](const char* key) {
    return result.details.contains(key) ? printable(plain_text(result.details.at(key))) : "-";
  };
  const auto gigabytes = [](double rate) { return fmt::format("{:.2f}", rate / 1e9); };
  return {result.param("bytes"),
          name,
          result_label(result),
          detail("wrong_values"),
          cell("time", format_seconds),
          cell("algbw", gigabytes),
          cell("busbw", gigabytes),
          cell("wire_bytes", short_size),
          cell("codec_time", format_seconds),
          cell("error", [](double error) { return fmt::format("{:.1e}", error); }),
          detail("slowest_rank"),
          cell("limit_share", [](double share) { return fmt::format("{:.0f}%", share * 100); }),
          against_baseline(result)};
}

/// A codec's speed-up over some other operation, by message size in bytes.
using Ratios = std::map<double, double>;

/// A ratio that prints as 1.00x is a tie.
std::string_view outcome_of(double ratio) {
  if (ratio >= 1.005) return "wins";
  return ratio < 0.995 ? "loses" : "ties";
}

/// Describes the ranges of sizes, such as "loses at 4 KiB to 64 KiB (0.40x at worst), wins at 128
/// KiB to 64 MiB (2.10x at best)".
std::string describe_ranges(const Ratios& ratios) {
  std::string words;
  for (auto first = ratios.begin(), end = first; first != ratios.end(); first = end) {
    const std::string_view outcome = outcome_of(first->second);
    const bool wins = outcome == "wins";
    double extreme = first->second;
    for (; end != ratios.end() && outcome_of(end->second) == outcome; ++end)
      extreme = wins ? std::max(extreme, end->second) : std::min(extreme, end->second);
    const double last = std::prev(end)->first;
    const bool is_range = last != first->first;
    words +=
        fmt::format("{}{} at {}", words.empty() ? "" : ", ", outcome, short_size(first->first));
    if (is_range) words += " to " + short_size(last);
    if (outcome == "ties") continue;
    const char* const which = wins ? " at best" : " at worst";
    words += fmt::format(" ({:.2f}x{})", extreme, is_range ? which : "");
  }
  return words;
}

/// Compares each codec with `exact` and with its baseline.
std::string format_speedups(const std::vector<CaseResult>& cases, const CaseNames& names) {
  std::map<std::string, double> exact_times;
  for (const CaseResult& result : cases) {
    if (const auto time = result.metric("time"); time && result.param("codec") == "exact")
      exact_times[setting_without_codec(result.params)] = *time;
  }
  std::map<std::string, std::map<std::string, Ratios>> ratios;  // By opponent, then name.
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const CaseResult& result = cases[i];
    const std::optional<double> time = result.metric("time");
    const std::optional<double> speedup = result.metric("speedup");
    if (!time) continue;
    const auto exact = exact_times.find(setting_without_codec(result.params));
    if (result.param("codec") != "exact" && exact != exact_times.end())
      ratios["exact"][names.labels[i]][size_of(result)] = exact->second / *time;
    if (!speedup || !result.interleaved_ops.contains("baseline")) continue;
    // A baseline may be named "exact" too. `emplace` then keeps the ratio to the case of that
    // codec.
    ratios[printable(result.interleaved_ops.at("baseline").name)][names.labels[i]].emplace(
        size_of(result), *speedup);
  }
  std::string out;
  for (const auto& [other_name, by_name] : ratios) {
    std::vector<TextRow> rows;
    for (const auto& [name, by_size] : by_name)
      rows.push_back({"", name, describe_ranges(by_size)});
    out += fmt::format("\nAgainst {}:\n{}", other_name, format_columns(rows, "<"));
  }
  return out;
}

}  // namespace

std::string format_comm_table(const std::vector<CaseResult>& cases) {
  std::vector<const CaseResult*> all(cases.size());
  std::ranges::transform(cases, all.begin(), [](const CaseResult& result) { return &result; });
  const CaseNames names(all);
  std::vector<TextRow> rows{{"size (B)", "codec", "result", "#wrong", "time", "algbw", "busbw",
                             "wire", "in codec", "error", "slowest", "of limit",
                             "against baseline"}};
  for (std::size_t i = 0; i < cases.size(); ++i) rows.push_back(row_of(cases[i], names.labels[i]));
  return fmt::format("comm {}\n{}\n{}{}{}", names.common, format_columns(rows, "><<>>>>>>>>><"),
                     comm_legend, format_speedups(cases, names), format_reasons(cases));
}

}  // namespace fusedstep::results
