#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/results/gate/comparison_output.hpp>
#include <fusedstep/results/words.hpp>

namespace fusedstep::results {
namespace {

std::string headline(const Comparison& comparison) {
  std::vector<std::string> counts;
  for (int i = 0; i <= static_cast<int>(Verdict::same); ++i) {
    const auto verdict = static_cast<Verdict>(i);
    if (const std::size_t count = comparison.count(verdict); count > 0)
      counts.push_back(fmt::format("{} {}", count, to_string(verdict)));
  }
  return fmt::format("The gate {}: {}, from {} of the base and {} new.",
                     comparison.exit_code() == 0 ? "passes" : "fails", fmt::join(counts, ", "),
                     counted(comparison.base_launches, "launch"), comparison.next_launches);
}

/// The flags that would allow all that fails a comparison with exit code 4.
std::vector<std::string> flags_wanted(const Comparison& comparison) {
  const auto wants = [&](Verdict verdict) {
    return std::ranges::any_of(comparison.cases, [&](const Judged& judged) {
      return std::ranges::count(judged.refused_as, verdict) > 0;
    });
  };
  std::vector<std::string> flags;
  if (wants(Verdict::failed) ||
      (!comparison.unfinished.empty() && !comparison.options.allow_failed))
    flags.emplace_back("--allow-failed");
  if (wants(Verdict::missing)) flags.emplace_back("--allow-missing");
  if (wants(Verdict::unchecked)) flags.emplace_back("--allow-unchecked");
  return flags;
}

void add_advice(const Comparison& comparison, std::vector<std::string>& sentences) {
  std::vector<std::size_t> needed;
  bool assumed = false;
  for (const Judged& judged : comparison.cases) {
    if (!judged.shift) continue;
    assumed = assumed || judged.shift->noise_is_assumed;
    if (judged.shift->launches_needed > 0) needed.push_back(judged.shift->launches_needed);
  }
  if (assumed) {
    sentences.push_back(fmt::format(
        "Launches are too few to measure the noise between them, so at least {:.3g}% is allowed "
        "for, and only a gross change can show. From 3 a side, it is measured.",
        100 * comparison.options.noise));
  }
  if (!needed.empty()) {
    sentences.push_back(
        fmt::format("At this noise, about {} launches a side would settle the rest.",
                    std::ranges::max(needed)));
  }
  if (comparison.steadier_as_ratios > 0) {
    sentences.push_back(
        fmt::format("For {}, the ratio to a companion is far steadier: see --relative-to auto.",
                    counted(comparison.steadier_as_ratios, "unsettled case")));
  }
}

TextRow judged_row(const Judged& judged) {
  TextRow row{judged.name, std::string(to_string(judged.verdict)), "-", "-", "-", "-"};
  std::vector<std::string> notes = judged.notes;
  if (const std::optional<Shift>& shift = judged.shift) {
    const auto show = [&](double value) {
      if (shift->scale == Scale::none) return format_value(value, shift->unit);
      return fmt::format("{:.3f}x {}", value, to_string(shift->scale));
    };
    row[2] = show(shift->base);
    row[3] = show(shift->next);
    row[4] = format_change(shift->next / shift->base);
    row[5] = fmt::format("{} to {}", format_change(shift->low), format_change(shift->high));
    if (shift->metric != "time") notes.insert(notes.begin(), shift->metric);
    if (shift->launches_needed > 0)
      notes.push_back(fmt::format("needs {} launches, has {}", shift->launches_needed,
                                  std::min(shift->base_launches, shift->next_launches)));
  }
  if (judged.passes && judged.verdict < Verdict::inconclusive) notes.emplace_back("allowed");
  row.push_back(fmt::to_string(fmt::join(notes, "; ")));
  return row;
}

}  // namespace

std::vector<std::string> sum_up(const Comparison& comparison) {
  std::vector<std::string> sentences{headline(comparison)};
  if (!comparison.unfinished.empty())
    sentences.push_back(
        fmt::format("The run of {} did not finish.", some_of(comparison.unfinished)));
  if (!comparison.has_evidence()) {
    sentences.emplace_back("No digest and no measurement was compared, and a pass needs one.");
  } else if (comparison.exit_code() == 4) {
    sentences.push_back(fmt::format("It would pass with {}.", some_of(flags_wanted(comparison))));
  }
  const auto timed_only = static_cast<std::size_t>(std::ranges::count_if(
      comparison.cases, [](const Judged& one) { return one.shift && !one.bits_compared; }));
  if (timed_only > 0) {
    sentences.push_back(fmt::format("The bits of {} were not compared with the base.",
                                    counted(timed_only, "case")));
  }
  if (comparison.count(Verdict::added) > 0)
    sentences.emplace_back("The speed and digest of a new case count only once it is in the base.");
  add_advice(comparison, sentences);
  return sentences;
}

std::vector<TextRow> rows_of(const Comparison& comparison) {
  std::vector<TextRow> rows{{"case", "verdict", "base", "new", "change", "interval", "notes"}};
  for (const Judged& judged : comparison.cases) rows.push_back(judged_row(judged));
  return rows;
}

std::string legend_of(const Comparison& comparison) {
  const double threshold = comparison.options.threshold;
  return fmt::format(
      "The intervals hold together with 95% confidence. A change counts from +{:.3g}% or its "
      "inverse, -{:.3g}%, if its interval leaves out 0.",
      100 * threshold, 100 * threshold / (1 + threshold));
}

}  // namespace fusedstep::results
