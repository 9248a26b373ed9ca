#include <algorithm>
#include <cmath>
#include <optional>

#include <fmt/format.h>

#include <fusedstep/results/columns.hpp>
#include <fusedstep/results/train_table.hpp>
#include <fusedstep/results/units.hpp>

namespace fusedstep::results {
namespace {

constexpr std::string_view train_legend =
    "result     right: its first steps have the bits of the plain reference, and all ranks agree\n"
    "accuracy   and loss, of the final weights on the test samples\n"
    "bytes      that a worker sent, against exact in every step\n"
    "compute .. the shares of a step on the rank that waited least\n";

constexpr std::string_view overlap_legend =
    "overlap    the share of that rank's exchange that was hidden behind its compute\n";

/// Returns the overlap share of a training on several ranks. One rank has no exchange to hide.
std::optional<double> overlap_share_of(const CaseResult& result) {
  return result.param("ranks") == "1" ? std::nullopt : result.metric("overlap_share");
}

TextRow train_row(const std::string& name, const CaseResult& result, bool shows_overlap) {
  TextRow row{name, result_label(result)};
  if (result.status != Status::ok) return row;
  const auto metric = [&](const char* key) { return result.metric(key).value_or(NAN); };
  row.insert(
      row.end(),
      {fmt::format("{:.2f}%", 100 * metric("accuracy")), fmt::format("{:.4g}", metric("loss")),
       fmt::format("{:.1f}%", 100 * metric("bytes_share")), format_seconds(metric("time")),
       fmt::format("{:.0f}", metric("samples_per_second"))});
  const std::vector<double> phases{metric("compute_time"), metric("encode_time"),
                                   metric("wait_time"), metric("update_time")};
  for (const double phase : phases)
    row.push_back(
        fmt::format("{:.0f}%", 100 * phase / (phases[0] + phases[1] + phases[2] + phases[3])));
  if (shows_overlap) {
    const std::optional<double> overlap = overlap_share_of(result);
    row.push_back(overlap ? fmt::format("{:.0f}%", 100 * *overlap) : "-");
  }
  // A training has no times if it was resumed at its end, from a checkpoint without a history.
  for (std::size_t i = 4; std::isnan(metric("time")) && i < row.size(); ++i) row[i] = '-';
  row.push_back(result.digest);
  return row;
}

}  // namespace

std::string format_train_table(const std::vector<const CaseResult*>& cases) {
  const CaseNames names(cases);
  std::vector<TextRow> rows{{"codec", "result", "accuracy", "loss", "bytes", "step", "samples/s",
                             "compute", "encode", "wait", "update"}};
  const bool shows_overlap = std::ranges::any_of(
      cases, [](const CaseResult* result) { return overlap_share_of(*result).has_value(); });
  if (shows_overlap) rows[0].emplace_back("overlap");
  rows[0].emplace_back("digest");
  std::string warnings;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    rows.push_back(train_row(names.labels[i], *cases[i], shows_overlap));
    if (const double skipped = cases[i]->metric("skipped_steps").value_or(0); skipped > 0) {
      warnings +=
          fmt::format("{}: {} of {} steps were skipped, as their gradients were out of range\n",
                      names.labels[i], skipped, cases[i]->param("steps"));
    }
  }
  return fmt::format("train {}\n{}{}\n{}{}", names.common, format_columns(rows, "<<>"), warnings,
                     train_legend, shows_overlap ? overlap_legend : "");
}

}  // namespace fusedstep::results
