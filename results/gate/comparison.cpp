#include <algorithm>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/gate/compare_metric.hpp>
#include <fusedstep/results/gate/comparison.hpp>
#include <fusedstep/results/gate/digests.hpp>
#include <fusedstep/results/text_format.hpp>

namespace fusedstep::results {
namespace {

/// The family-wise error rate: the probability that any interval of a comparison misses the true
/// change. It is divided equally among the cases (Bonferroni). Only a miss on one side is a false
/// alarm, so those have half of this probability.
constexpr double family_alpha = 0.05;

const CaseSummary* first_with(const CaseSummaries& cases, Status status) {
  const auto found = std::ranges::find(cases, status, &CaseSummary::status);
  return found != cases.end() ? *found : nullptr;
}

bool any_measured(const CaseSummaries& cases) {
  return std::ranges::any_of(cases, [](const CaseSummary* one) { return !one->metric.empty(); });
}

std::string why_not_compared(const CasePair& pair, const DigestCheck& digests) {
  if (pair.base.back()->found_batch != pair.next.back()->found_batch)
    return "the search found another batch";
  if (digests.base_has_digest && digests.next_has_digest) return "the seed, model or data differ";
  if (digests.base_has_digest) return "the new side has no digest";
  return digests.next_has_digest ? "the base is unchecked" : "both sides are unchecked";
}

/// Adds a note on what the new side has in place of a missing case.
void note_relatives(const CasePair& pair, std::vector<std::string>& notes) {
  if (!pair.next.empty()) return;
  if (pair.other_side_has_it) {
    notes.emplace_back("its computation ran only in another way, which gives no time to compare");
  } else if (!pair.near_miss.empty()) {
    notes.push_back(fmt::format("the new side has it with {}", pair.near_miss));
  }
}

/// Adds a note if the two sides of a pair have different ids or variants.
void note_variants(const CasePair& pair, std::vector<std::string>& notes) {
  if (pair.base.empty() || pair.next.empty()) return;
  const CaseKey& old = pair.base[0]->key;
  const CaseKey& now = pair.next[0]->key;
  if (old.id != now.id) notes.push_back("the base has it as " + old.id);
  const std::vector<std::string> names = names_of({{"", old.variant}, {"", now.variant}});
  const auto differing_part = [](const std::string& name) {
    return name.empty() ? "none" : name.substr(1);
  };
  if (names[0] != names[1])
    notes.push_back(fmt::format("{} -> {}", differing_part(names[0]), differing_part(names[1])));
}

struct OutcomeWithReason {
  GateOutcome outcome;
  std::string reason = {};
};

/// Returns the outcome if it does not depend on the times: if the bits have changed, or if no new
/// launch of the case is ok.
std::optional<OutcomeWithReason> decisive_outcome(const CasePair& pair,
                                                  const DigestCheck& digests) {
  const auto because = [](const CaseSummary* summary) {
    return fmt::format("{}: {}", to_string(summary->status), summary->reason);
  };
  if (const CaseSummary* wrong = first_with(pair.next, Status::wrong))
    return OutcomeWithReason{GateOutcome::changed_bits, "wrong result: " + wrong->reason};
  if (!digests.change.empty()) return OutcomeWithReason{GateOutcome::changed_bits, digests.change};

  const bool base_ran = std::ranges::any_of(
      pair.base, [](const CaseSummary* summary) { return summary->status != Status::skipped; });
  if (first_with(pair.next, Status::ok) == nullptr) {
    if (const CaseSummary* failed = first_with(pair.next, Status::failed))
      return OutcomeWithReason{GateOutcome::failed, failed->reason};
    if (base_ran)
      return OutcomeWithReason{GateOutcome::missing,
                               pair.next.empty() ? "" : because(pair.next[0])};
    return OutcomeWithReason{pair.base.empty() ? GateOutcome::added : GateOutcome::inconclusive,
                             because((pair.next.empty() ? pair.base : pair.next)[0])};
  }
  return std::nullopt;
}

/// Returns the problems of a case that is ok in some new launch: another launch failed, the
/// measurement is missing, or the check was off.
std::vector<OutcomeWithReason> problems_of(const CasePair& pair, const DigestCheck& digests) {
  std::vector<OutcomeWithReason> found;
  if (const CaseSummary* failed = first_with(pair.next, Status::failed))
    found.push_back({GateOutcome::failed, "a launch failed: " + failed->reason});
  if (pair.compares_times && !has_common_metric(pair) && any_measured(pair.base))
    found.push_back({GateOutcome::missing, "it has no measurement"});
  if (digests.base_has_digest && !digests.compared &&
      std::ranges::none_of(pair.next, &CaseSummary::checked))
    found.push_back({GateOutcome::unchecked, "it ran with -c 0"});
  return found;
}

/// Returns the outcome of a case that is ok in some new launch, but has no metric on both sides.
OutcomeWithReason outcome_without_metric(const CasePair& pair, const DigestCheck& digests) {
  if (first_with(pair.base, Status::ok) == nullptr) {
    if (pair.base.empty()) return {GateOutcome::added};
    return {GateOutcome::added, fmt::format("the base has it as {}: {}",
                                            to_string(pair.base[0]->status), pair.base[0]->reason)};
  }
  if (!pair.compares_times) {
    if (!digests.compared) return {GateOutcome::inconclusive, "times not compared"};
    return {GateOutcome::same, "the same bits; times not compared"};
  }
  if (any_measured(pair.base)) return {GateOutcome::missing};
  if (any_measured(pair.next)) return {GateOutcome::inconclusive, "the base has no measurement"};
  return {digests.compared ? GateOutcome::same : GateOutcome::inconclusive, "nothing was measured"};
}

bool passes(GateOutcome outcome, const GateOptions& options) {
  if (outcome == GateOutcome::failed) return options.allow_failed;
  if (outcome == GateOutcome::missing) return options.allow_missing;
  if (outcome == GateOutcome::unchecked) return options.allow_unchecked;
  return outcome >= GateOutcome::inconclusive;
}

/// Returns every outcome that applies to a case. `by_metric` is the outcome of comparing its
/// metric.
std::vector<OutcomeWithReason> applicable_outcomes(const CasePair& pair, const DigestCheck& digests,
                                                   GateOutcome by_metric) {
  if (const std::optional<OutcomeWithReason> outcome = decisive_outcome(pair, digests))
    return {*outcome};
  std::vector<OutcomeWithReason> all = problems_of(pair, digests);
  all.push_back(has_common_metric(pair) ? OutcomeWithReason{by_metric}
                                        : outcome_without_metric(pair, digests));
  return all;
}

CaseComparison compare_case(const CasePair& pair, const DigestCheck& digests,
                            const GateOptions& options, double alpha) {
  CaseComparison compared =
      has_common_metric(pair) ? compare_metric(pair, options, alpha) : CaseComparison{pair.name};
  std::vector<std::string> digest_notes = digests.notes;
  if (!digests.compared && digests.change.empty() && first_with(pair.base, Status::ok) != nullptr &&
      first_with(pair.next, Status::ok) != nullptr)
    digest_notes.push_back("bits not compared: " + why_not_compared(pair, digests));

  const std::vector<OutcomeWithReason> candidates =
      applicable_outcomes(pair, digests, compared.outcome);
  // The worst outcome that is not allowed counts, so that an --allow flag hides no other failure.
  compared.outcome = std::ranges::min(candidates, {}, [&](const OutcomeWithReason& candidate) {
                       return std::pair(passes(candidate.outcome, options), candidate.outcome);
                     }).outcome;
  compared.passes = passes(compared.outcome, options);
  compared.digests_compared = digests.compared;
  compared.is_bits_only = !pair.compares_times;
  if (compared.change && compared.outcome != GateOutcome::inconclusive)
    compared.change->launches_needed = 0;

  std::vector<std::string> notes;
  for (const OutcomeWithReason& candidate : candidates) {
    if (!passes(candidate.outcome, options)) compared.failing_outcomes.push_back(candidate.outcome);
    if (!candidate.reason.empty()) notes.push_back(candidate.reason);
  }
  notes.insert(notes.end(), digest_notes.begin(), digest_notes.end());
  note_variants(pair, notes);
  note_relatives(pair, notes);
  compared.notes.insert(compared.notes.begin(), notes.begin(), notes.end());
  return compared;
}

/// Whether an inconclusive time would have less than 70% of its noise as a ratio.
bool is_steadier_as_ratio(const CasePair& pair, const CaseComparison& compared,
                          GateOptions options) {
  if (options.relative_to != RelativeTo::none || compared.outcome != GateOutcome::inconclusive ||
      !compared.change)
    return false;
  options.relative_to = RelativeTo::automatic;
  return compare_metric(pair, options, family_alpha).change.value().noise <
         0.7 * compared.change->noise;
}

void require_common_case(const std::vector<CasePair>& pairs) {
  std::vector<std::string> base;
  std::vector<std::string> next;
  std::string hint;
  for (const CasePair& pair : pairs) {
    if ((!pair.base.empty() && !pair.next.empty()) || pair.other_side_has_it) return;
    if (hint.empty() && !pair.near_miss.empty())
      hint = fmt::format("; the new side has {}", pair.near_miss);
    (pair.next.empty() ? base : next).push_back(pair.name);
  }
  bad_input("the two sides have no case in common: the base has {}, and the new side {}{}",
            base.empty() ? "none" : join_truncated(base, 1),
            next.empty() ? "none" : join_truncated(next, 1), hint);
}

std::vector<const ContextFields*> fields_of(const std::vector<Launch>& launches) {
  std::vector<const ContextFields*> all;
  for (const Launch& launch : launches) {
    if (!launch.is_crash_record()) all.push_back(&launch.fields);
  }
  return all;
}

}  // namespace

std::string_view to_string(GateOutcome outcome) {
  constexpr std::array<std::string_view, 10> names{
      "changed bits", "slower",       "failed", "missing", "unchecked",
      "machine",      "inconclusive", "faster", "new",     "same"};
  return names.at(static_cast<std::size_t>(outcome));
}

std::size_t Comparison::count(GateOutcome outcome) const {
  return std::ranges::count(cases, outcome, &CaseComparison::outcome);
}

std::size_t Comparison::digests_compared() const {
  return std::ranges::count_if(cases, &CaseComparison::digests_compared);
}

std::size_t Comparison::digests_agreed() const {
  return std::ranges::count_if(cases, [](const CaseComparison& compared) {
    return compared.digests_compared && compared.outcome != GateOutcome::changed_bits;
  });
}

bool Comparison::has_evidence() const {
  return first_night || std::ranges::any_of(cases, [](const CaseComparison& compared) {
           return compared.digests_compared || compared.change.has_value();
         });
}

int Comparison::exit_code() const {
  if (count(GateOutcome::changed_bits) > 0) return 1;
  if (count(GateOutcome::slower) > 0) return 3;
  const bool is_finished = unfinished.empty() || options.allow_failed;
  const bool only_machine_fails = std::ranges::all_of(cases, [](const CaseComparison& compared) {
    return compared.passes || compared.outcome == GateOutcome::machine;
  });
  if (!is_finished || !has_evidence() || !only_machine_fails) return 4;
  return std::ranges::all_of(cases, &CaseComparison::passes) ? 0 : 5;
}

Comparison compare(const std::vector<Launch>& base, const std::vector<Launch>& next,
                   const GateOptions& options) {
  const std::vector<CasePair> pairs = pair_cases(base, next);
  if (!options.allow_disjoint && std::ranges::all_of(next, &Launch::complete))
    require_common_case(pairs);
  const auto tests = std::max<std::ptrdiff_t>(std::ranges::count_if(pairs, has_common_metric), 1);
  const std::vector<const ContextFields*> base_fields = fields_of(base);
  const std::vector<const ContextFields*> next_fields = fields_of(next);
  Comparison comparison{
      .options = options, .base_launches = base_fields.size(), .next_launches = next_fields.size()};
  const std::vector<DigestCheck> digests = check_digests(pairs, base);
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    const CasePair& pair = pairs[i];
    comparison.cases.push_back(
        compare_case(pair, digests[i], options, family_alpha / static_cast<double>(tests)));
    if (is_steadier_as_ratio(pair, comparison.cases.back(), options))
      ++comparison.steadier_as_ratios;
  }
  comparison.differences = differences(base_fields, next_fields);
  for (const Launch& launch : base) comparison.planted_in_base.add(launch.name, launch.planted);
  for (const Launch& launch : next) {
    comparison.planted_in_next.add(launch.name, launch.planted);
    if (!launch.complete) comparison.unfinished.push_back(launch.name);
  }
  return comparison;
}

}  // namespace fusedstep::results
