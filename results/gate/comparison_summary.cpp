#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/results/gate/comparison_output.hpp>
#include <fusedstep/results/gate/retest_output.hpp>
#include <fusedstep/results/text_format.hpp>

namespace fusedstep::results {
namespace {

std::string headline(const Comparison& comparison) {
  if (comparison.first_night && comparison.exit_code() == 0) {
    return fmt::format(
        "The gate has compared nothing: this first night only made the baseline, from {} with {}.",
        pluralize(comparison.next_launches, "launch"), pluralize(comparison.cases.size(), "case"));
  }
  std::vector<std::string> counts;
  for (int i = 0; i <= static_cast<int>(GateOutcome::same); ++i) {
    const auto outcome = static_cast<GateOutcome>(i);
    if (const std::size_t count = comparison.count(outcome); count > 0)
      counts.push_back(fmt::format("{} {}", count, to_string(outcome)));
  }
  return fmt::format("The gate {}: {}, from {} of the base and {} new.",
                     comparison.exit_code() == 0 ? "passes" : "fails", fmt::join(counts, ", "),
                     pluralize(comparison.base_launches, "launch"), comparison.next_launches);
}

/// Returns the --allow flags with which a comparison that exits with 4 would pass.
std::vector<std::string> flags_wanted(const Comparison& comparison) {
  const auto wants = [&](GateOutcome outcome) {
    return std::ranges::any_of(comparison.cases, [&](const CaseComparison& compared) {
      return std::ranges::count(compared.failing_outcomes, outcome) > 0;
    });
  };
  std::vector<std::string> flags;
  if (wants(GateOutcome::failed) ||
      (!comparison.unfinished.empty() && !comparison.options.allow_failed))
    flags.emplace_back("--allow-failed");
  if (wants(GateOutcome::missing)) flags.emplace_back("--allow-missing");
  if (wants(GateOutcome::unchecked)) flags.emplace_back("--allow-unchecked");
  return flags;
}

/// Says how many digests agreed, and where bits or times were not compared.
void add_coverage(const Comparison& comparison, std::vector<std::string>& sentences) {
  const auto count = [&](const auto& applies) {
    return static_cast<std::size_t>(std::ranges::count_if(comparison.cases, applies));
  };
  if (const std::size_t compared = comparison.digests_compared(); compared > 0) {
    sentences.push_back(fmt::format("{} of {} agreed with the base, bit for bit.",
                                    comparison.digests_agreed(), pluralize(compared, "digest")));
  }
  if (const std::size_t bits_only = count(&CaseComparison::is_bits_only); bits_only > 0) {
    sentences.push_back(
        fmt::format("The times of {} were not compared, since the sides ran on other ranks, "
                    "threads, devices or "
                    "transports, or with other settings for speed.",
                    pluralize(bits_only, "case")));
  }
  const std::size_t timed_only =
      count([](const CaseComparison& one) { return one.change && !one.digests_compared; });
  if (timed_only > 0) {
    sentences.push_back(fmt::format("The bits of {} were not compared with the base.",
                                    pluralize(timed_only, "case")));
  }
}

void add_advice(const Comparison& comparison, std::vector<std::string>& sentences) {
  std::vector<std::size_t> needed;
  bool assumed = false;
  for (const CaseComparison& compared : comparison.cases) {
    if (!compared.change || compared.retest) continue;
    assumed = assumed || compared.change->noise_is_assumed;
    if (compared.change->launches_needed > 0) needed.push_back(compared.change->launches_needed);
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
    sentences.push_back(fmt::format(
        "For {}, the ratio to the limit or the baseline is far steadier: see --relative-to auto.",
        pluralize(comparison.steadier_as_ratios, "unsettled case")));
  }
}

TextRow comparison_row(const CaseComparison& compared) {
  TextRow row{compared.name, std::string(to_string(compared.outcome)), "-", "-", "-", "-"};
  std::vector<std::string> notes = compared.notes;
  if (const std::optional<MetricChange>& change = compared.change) {
    const auto show = [&](double value) {
      if (change->relative_to == RelativeTo::none) return format_value(value, change->unit);
      return format_speed_ratio(value, change->relative_to);
    };
    row[2] = show(change->base);
    row[3] = show(change->next);
    row[4] = format_change(change->next / change->base);
    row[5] = fmt::format("{} to {}", format_change(change->low), format_change(change->high));
    if (change->metric != "time") notes.insert(notes.begin(), change->metric);
    if (change->launches_needed > 0)
      notes.push_back(fmt::format("needs {} launches, has {}", change->launches_needed,
                                  std::min(change->base_launches, change->next_launches)));
  }
  if (compared.retest && compared.outcome != GateOutcome::changed_bits)
    notes.insert(notes.begin(), retest_note(*compared.retest));
  if (compared.passes && compared.outcome < GateOutcome::inconclusive)
    notes.emplace_back("allowed");
  row.push_back(fmt::to_string(fmt::join(notes, "; ")));
  return row;
}

}  // namespace

std::vector<std::string> summary_sentences(const Comparison& comparison) {
  std::vector<std::string> sentences{headline(comparison)};
  std::ranges::move(retest_sentences(comparison), std::back_inserter(sentences));
  if (!comparison.planted_in_base.empty() && !comparison.first_night)
    sentences.push_back(comparison.planted_in_base.sentence(" in the base"));
  if (!comparison.planted_in_next.empty())
    sentences.push_back(comparison.planted_in_next.sentence(" on the new side"));
  if (!comparison.unfinished.empty())
    sentences.push_back(
        fmt::format("The run of {} did not finish.", join_truncated(comparison.unfinished)));
  if (!comparison.has_evidence()) {
    sentences.emplace_back("No digest and no measurement was compared, and a pass needs one.");
  } else if (comparison.exit_code() == 4) {
    sentences.push_back(
        fmt::format("It would pass with {}.", join_truncated(flags_wanted(comparison))));
  }
  add_coverage(comparison, sentences);
  if (comparison.count(GateOutcome::added) > 0 && !comparison.first_night)
    sentences.emplace_back("The speed of a new case counts only once it is in the base.");
  add_advice(comparison, sentences);
  return sentences;
}

std::vector<TextRow> table_rows(const Comparison& comparison) {
  std::vector<TextRow> rows{{"case", "verdict", "base", "new", "change", "interval", "notes"}};
  for (const CaseComparison& compared : comparison.cases) rows.push_back(comparison_row(compared));
  return rows;
}

std::string table_legend(const Comparison& comparison) {
  const double threshold = comparison.options.threshold;
  const bool has_ratios = std::ranges::any_of(comparison.cases, [](const CaseComparison& one) {
    return one.change && one.change->relative_to != RelativeTo::none;
  });
  const char* const direction =
      has_ratios
          ? "Ratios are speeds, as in the table of run: higher is better. The change is that "
            "of the time: above 0 is slower. "
          : "A change of a time above 0 is slower. ";
  return fmt::format(
      "{}The intervals hold together with 95% confidence. A change counts from +{:.3g}% or its "
      "inverse, -{:.3g}%, if its interval leaves out 0.",
      direction, 100 * threshold, 100 * threshold / (1 + threshold));
}

}  // namespace fusedstep::results
