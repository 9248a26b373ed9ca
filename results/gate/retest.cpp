#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/core.h>
#include <re2/re2.h>

#include <fusedstep/results/gate/pairing.hpp>
#include <fusedstep/results/gate/retest.hpp>
#include <fusedstep/results/gate/sequential.hpp>
#include <fusedstep/results/text_format.hpp>

namespace fusedstep::results {
namespace {

/// A case that both the baseline and tonight have measured.
class MeasuredCase {
 public:
  MeasuredCase(CaseComparison& comparison, const CasePair& both, const GateOptions& options)
      : compared(&comparison),
        pair(&both),
        options_(&options),
        metric_(comparison.change.value().metric) {
    for (const CaseSummary* one : both.base) old = one->metric == metric_ ? one : old;
    for (const CaseSummary* one : both.next) now = one->metric == metric_ ? one : now;
  }

  bool is_slower() const {
    return std::ranges::count(compared->failing_outcomes, GateOutcome::slower) > 0;
  }
  double threshold() const { return std::log1p(options_->threshold); }

  /// Returns the logarithm of a measurement, signed so that higher is worse, or NaN.
  double log_of(const CaseSummary* launch, RelativeTo measure) const {
    if (launch == nullptr || launch->metric != metric_ || !launch->is_comparable(*now, measure))
      return no_value;
    return (now->lower_is_better ? 1 : -1) * std::log(launch->measured(measure).value);
  }

  /// Returns nothing if a side has no such measurement.
  std::optional<LogSamples> samples(const CaseSummaries& after, RelativeTo measure) const {
    LogSamples found{.base = {}, .next = {}, .assumed_noise = options_->noise};
    for (const CaseSummary* one : pair->base) found.base.push_back(log_of(one, measure));
    for (const CaseSummary* one : after) found.next.push_back(log_of(one, measure));
    for (auto* side : {&found.base, &found.next}) {
      std::erase_if(*side, [](double value) { return std::isnan(value); });
      if (side->empty()) return std::nullopt;
    }
    return found;
  }

  /// Returns all three measures, unless --relative-to names the one that is to count.
  std::vector<RelativeTo> measures() const {
    const RelativeTo used = compared->change.value().relative_to;
    if (used != RelativeTo::none && used == options_->relative_to) return {used};
    return {RelativeTo::none, RelativeTo::limit, RelativeTo::baseline};
  }

  /// Where the programs are identical, no slowdown of the code can hide behind a slow baseline.
  bool is_suspect(bool identical) const {
    if (is_slower()) return true;
    if (const MetricChange& change = compared->change.value(); identical)
      return (now->lower_is_better ? 1 : -1) * std::log(change.next / change.base) > threshold();
    return std::ranges::any_of(measures(), [&](RelativeTo measure) {
      const std::optional<LogSamples> found = samples(pair->next, measure);
      return found && could_be_slower(*found, threshold());
    });
  }

  CaseComparison* compared;
  const CasePair* pair;
  /// The newest measured launch of the baseline, whose program is the one to ask, and of tonight.
  const CaseSummary* old = nullptr;
  const CaseSummary* now = nullptr;

 private:
  const GateOptions* options_;
  std::string metric_;
};

/// Returns the case in a launch in turns, or null.
const CaseSummary* find_in(const Launch& launch, const CaseSummary& wanted) {
  const auto same_key = std::ranges::find(launch.cases, wanted.key, &CaseSummary::key);
  if (same_key != launch.cases.end()) return &*same_key;
  const auto has_id = [&](const CaseSummary& one) { return one.key.id == wanted.key.id; };
  return std::ranges::count_if(launch.cases, has_id) == 1
             ? &*std::ranges::find_if(launch.cases, has_id)
             : nullptr;
}

/// Gives a case one more outcome. As in `compare`, the worst that is not allowed counts.
void add_outcome(CaseComparison& compared, GateOutcome outcome, bool is_allowed) {
  if (!is_allowed) compared.failing_outcomes.push_back(outcome);
  compared.passes = compared.failing_outcomes.empty();
  compared.outcome = compared.passes ? std::min(compared.outcome, outcome)
                                     : std::ranges::min(compared.failing_outcomes);
}

/// Replaces the outcome that the night's times gave, and keeps any other.
void replace_timing_outcome(CaseComparison& compared, GateOutcome outcome, bool is_allowed) {
  std::erase(compared.failing_outcomes, GateOutcome::slower);
  if (compared.outcome == GateOutcome::slower || compared.outcome == GateOutcome::inconclusive)
    compared.outcome = GateOutcome::same;
  compared.change.value().launches_needed = 0;
  add_outcome(compared, outcome, is_allowed);
}

/// Fails the case if a launch in turns gave other bits than that program did on its own night.
void check_turn_bits(CaseComparison& compared, const Launch& launch, const CaseSummary& expected) {
  const CaseSummary* found = find_in(launch, expected);
  if (found == nullptr || compared.outcome == GateOutcome::changed_bits) return;
  const bool differs =
      !found->digest.empty() && !expected.digest.empty() && found->inputs == expected.inputs &&
      found->model_digest == expected.model_digest && found->digest != expected.digest;
  if (!differs && found->status != Status::wrong) return;
  compared.notes.push_back(
      differs
          ? fmt::format("{} has the digest {}, not {}", launch.name, found->digest, expected.digest)
          : fmt::format("wrong result in {}: {}", launch.name, found->reason));
  add_outcome(compared, GateOutcome::changed_bits, false);
}

/// Fails the case for a wrong result of either program, or a failure of tonight's.
void check_turn_results(const MeasuredCase& one, const KeptProgramTurns& turns, bool allow_failed) {
  bool has_failed = false;
  const auto check_next = [&](const Launch& launch) {
    check_turn_bits(*one.compared, launch, *one.now);
    const CaseSummary* found = find_in(launch, *one.now);
    if (found == nullptr || found->status != Status::failed || has_failed) return;
    has_failed = true;
    one.compared->notes.push_back("a launch in turns failed: " + found->reason);
    add_outcome(*one.compared, GateOutcome::failed, allow_failed);
  };
  for (const auto& [old, next] : turns.rounds) {
    check_turn_bits(*one.compared, old, *one.old);
    check_next(next);
  }
  for (const Launch& old : turns.unpaired_old) check_turn_bits(*one.compared, old, *one.old);
  std::ranges::for_each(turns.unpaired_next, check_next);
}

/// One case's rounds, up to the first in which a program did not measure it.
struct CaseRounds {
  std::vector<TurnRound> changes;
  CaseSummaries old, next;
  std::string obstacle;
};

CaseRounds rounds_of(const MeasuredCase& one, const KeptProgramTurns& turns) {
  CaseRounds rounds;
  rounds.obstacle = turns.obstacle;
  for (const KeptProgramTurns::Round& round : turns.rounds) {
    const CaseSummary* old = find_in(round.old, *one.old);
    const CaseSummary* next = find_in(round.next, *one.now);
    const bool old_lacks_it = std::isnan(one.log_of(old, RelativeTo::none));
    if (old_lacks_it || std::isnan(one.log_of(next, RelativeTo::none))) {
      rounds.obstacle = fmt::format("{} program did not measure the case in turns",
                                    old_lacks_it ? "the kept" : "tonight's");
      break;
    }
    TurnRound& change = rounds.changes.emplace_back();
    change.fill(no_value);
    for (const RelativeTo measure : one.measures())
      change.at(static_cast<std::size_t>(measure)) =
          one.log_of(next, measure) - one.log_of(old, measure);
    rounds.old.push_back(old);
    rounds.next.push_back(next);
  }
  return rounds;
}

/// Returns how far the times of some launches in turns are from the baseline's.
ChangeEstimate since_baseline(const MeasuredCase& one, const CaseSummaries& launches) {
  constexpr double alpha = 0.05;
  return estimate_change(one.samples(launches, RelativeTo::none).value(), alpha);
}

/// Returns whether the night was slower, and the launches in turns are slower by more than a
/// machine may be.
bool is_beyond_excuse(const MeasuredCase& one, const CaseSummaries& launches,
                      const GateOptions& options) {
  return one.is_slower() &&
         since_baseline(one, launches).low() >= std::log1p(options.machine_threshold);
}

/// Settles a case whose code is not to blame: it is the machine if both programs are now slower
/// than the baseline was.
void blame_machine_or_noise(const MeasuredCase& one, const CaseRounds& rounds,
                            const GateOptions& options, Retest& retest) {
  CaseSummaries both = rounds.old;
  both.insert(both.end(), rounds.next.begin(), rounds.next.end());
  const ChangeEstimate machine = since_baseline(one, both);
  const double smaller =
      std::min(since_baseline(one, rounds.old).change(), since_baseline(one, rounds.next).change());
  if (machine.low() <= 0 || smaller < one.threshold()) {
    retest.cause = Retest::Cause::noise;
    replace_timing_outcome(*one.compared, GateOutcome::same, true);
    return;
  }
  retest.cause = Retest::Cause::machine;
  retest.machine_ratio = std::exp(machine.change());
  replace_timing_outcome(*one.compared, GateOutcome::machine,
                         !is_beyond_excuse(one, both, options));
}

/// Judges a suspect by its rounds. Returns false, and changes nothing, if it is still open and
/// can get no more rounds.
bool retest_case(const MeasuredCase& one, const CaseRounds& rounds, bool identical,
                 std::size_t suspects, const GateOptions& options) {
  using Decision = TurnResult::Decision;
  TurnResult result = judge_turns(rounds.changes, one.threshold(), suspects);
  if (identical) {
    result.decision =
        rounds.changes.size() < min_turn_rounds ? Decision::open : Decision::not_slower;
    result.leans_slower = false;
  }
  if (result.decision == Decision::open && !rounds.obstacle.empty()) return false;
  Retest retest{.cause = Retest::Cause::undecided,
                .rounds = result.rounds,
                .relative_to = result.measure,
                .ratio = std::exp(result.change),
                .low = std::exp(result.low),
                .high = std::exp(result.high),
                .identical = identical};
  if (result.decision == Decision::slower) {
    retest.cause = Retest::Cause::code;
    replace_timing_outcome(*one.compared, GateOutcome::slower, false);
  } else if (result.decision == Decision::not_slower) {
    blame_machine_or_noise(one, rounds, options, retest);
  } else {
    // An open question fails if the evidence so far is against the case, or if either answer would.
    const bool fails = result.rounds < min_turn_rounds
                           ? one.is_slower()
                           : result.leans_slower || is_beyond_excuse(one, rounds.next, options) ||
                                 (one.is_slower() && result.change >= one.threshold());
    if (one.compared->outcome == GateOutcome::faster) one.compared->outcome = GateOutcome::same;
    replace_timing_outcome(*one.compared, fails ? GateOutcome::slower : GateOutcome::inconclusive,
                           !fails);
  }
  one.compared->retest = retest;
  return true;
}

/// Returns why a kept program cannot stand for the baseline's night, or an empty string. A script
/// may by now start another build than it did then.
std::string why_not_the_baselines(const std::string& run_id, const std::vector<Launch>& base,
                                  const KeptProgramTurns& turns) {
  const auto pinned = std::ranges::find_if(
      base, [&](const Launch& launch) { return launch.run_id == run_id && !launch.cases.empty(); });
  if (pinned == base.end() || turns.rounds.empty()) return "";
  const std::string then = field_or_empty(pinned->fields, "commit");
  const std::string now = field_or_empty(turns.rounds[0].old.fields, "commit");
  if (then == now) return "";
  return fmt::format("the kept program now starts commit {}, but the baseline is of {}", now, then);
}

/// Adds a case to a value of --filter. An id may have a transport that its key leaves out.
void add_to_filter(std::string& filter, const CaseSummary& summary) {
  std::string pattern = RE2::QuoteMeta(summary.key.id);
  RE2::GlobalReplace(&pattern, R"(\\([/=]))", R"(\1)");
  filter += fmt::format("{}^{}(/transport=mpi)?$", filter.empty() ? "" : "|", pattern);
}

/// Says how far verdicts can be trusted that rest on the baseline's times alone.
std::string caveat(const std::string& obstacle, const std::vector<const MeasuredCase*>& cases) {
  std::size_t nights = 1;
  double resolution = 0;
  for (const MeasuredCase* one : cases) {
    std::set<std::string_view> runs;
    for (const CaseSummary* summary : one->pair->base) runs.insert(summary->run_id);
    nights = std::max(nights, runs.size());
    const MetricChange& change = one->compared->change.value();
    resolution = std::max(resolution, std::sqrt(change.high / change.low));
  }
  return fmt::format(
      "{} could not be launched in turns, since {}. So a slower machine cannot be told from slower "
      "code, and a change below {} may pass unseen. Trust the digests, but `slower` only {}",
      pluralize(cases.size(), "case"), obstacle, format_change(resolution),
      nights > 1 ? fmt::format("as far as the baseline's {} nights show how nights differ.", nights)
                 : "on a quiet machine: a baseline of one night cannot show how nights differ, and "
                   "on a shared machine about half of all unchanged nights can raise an alarm.");
}

/// Takes out what a night has found by being compared with itself, apart from its faults.
void keep_only_faults(Comparison& comparison) {
  comparison.first_night = comparison.has_evidence();
  comparison.base_launches = 0;
  comparison.steadier_as_ratios = 0;
  for (CaseComparison& compared : comparison.cases) {
    compared.change.reset();
    compared.digests_compared = false;
    if (compared.outcome < GateOutcome::inconclusive) continue;
    compared.outcome = GateOutcome::added;
    compared.notes.clear();
  }
}

/// The cases whose newest measurement in the baseline is of one night.
struct NightOfBaseline {
  std::vector<MeasuredCase> cases;
  const KeptProgramTurns* turns = nullptr;
};

class Retester {
 public:
  Retester(Comparison& comparison, const std::vector<Launch>& base, const std::vector<Launch>& next,
           const TurnFolder& folder)
      : comparison_(comparison), base_(base), pairs_(pair_cases(base, next)) {
    std::map<std::string_view, const CasePair*> by_name;
    for (const CasePair& pair : pairs_) by_name[pair.name] = &pair;
    for (CaseComparison& compared : comparison.cases) {
      if (!compared.change || compared.outcome == GateOutcome::changed_bits) continue;
      const MeasuredCase one(compared, *by_name.at(compared.name), comparison.options);
      NightOfBaseline& night = nights_[one.old->run_id];
      night.cases.push_back(one);
      const auto kept = folder.programs.find(one.old->run_id);
      if (kept == folder.programs.end()) continue;
      night.turns = &kept->second;
      if (one.is_suspect(night.turns->identical)) suspects_.insert(&compared);
    }
  }

  std::vector<Suspects> run() {
    std::vector<Suspects> open;
    for (const auto& [run_id, night] : nights_) {
      Suspects suspects = retest_night(run_id, night);
      if (suspects.count > 0) open.push_back(std::move(suspects));
    }
    for (const auto& [obstacle, cases] : not_retested_)
      comparison_.remarks.push_back(caveat(obstacle, cases));
    return open;
  }

 private:
  Suspects retest_night(const std::string& run_id, const NightOfBaseline& night) {
    Suspects open{.run_id = run_id, .old_filter = {}, .next_filter = {}};
    const std::string obstacle = night.turns == nullptr
                                     ? "the program that made the baseline was not kept"
                                     : why_not_the_baselines(run_id, base_, *night.turns);
    for (const MeasuredCase& one : night.cases) {
      if (!obstacle.empty()) {
        not_retested_[obstacle].push_back(&one);
      } else if (suspects_.contains(one.compared) && needs_rounds(one, *night.turns)) {
        add_to_filter(open.old_filter, *one.old);
        add_to_filter(open.next_filter, *one.now);
        ++open.count;
      }
    }
    if (night.turns != nullptr) check_launches(night);
    return open;
  }

  /// Judges a suspect, and returns whether more rounds could settle it.
  bool needs_rounds(const MeasuredCase& one, const KeptProgramTurns& turns) {
    const CaseRounds rounds = rounds_of(one, turns);
    if (!retest_case(one, rounds, turns.identical, suspects_.size(), comparison_.options)) {
      not_retested_[rounds.obstacle].push_back(&one);
      return false;
    }
    return one.compared->retest.value().cause == Retest::Cause::undecided &&
           rounds.changes.size() < max_turn_rounds;
  }

  void check_launches(const NightOfBaseline& night) {
    bool blames_machine = false;
    for (const MeasuredCase& one : night.cases) {
      check_turn_results(one, *night.turns, comparison_.options.allow_failed);
      blames_machine = blames_machine || one.compared->outcome == GateOutcome::machine;
    }
    if (blames_machine && night.turns->is_script) {
      comparison_.remarks.emplace_back(
          "The kept program is a script, so a change in what it starts counts as the machine's.");
    }
    const auto check_finished = [&](const Launch& launch) {
      if (!launch.complete) comparison_.unfinished.push_back(launch.name);
    };
    for (const KeptProgramTurns::Round& round : night.turns->rounds) check_finished(round.next);
    std::ranges::for_each(night.turns->unpaired_next, check_finished);
  }

  Comparison& comparison_;
  const std::vector<Launch>& base_;
  std::vector<CasePair> pairs_;
  std::map<std::string, NightOfBaseline> nights_;
  /// Tonight's launches alone choose these, so the rounds are fresh evidence about them.
  std::set<const CaseComparison*> suspects_;
  std::map<std::string, std::vector<const MeasuredCase*>> not_retested_;
};

}  // namespace

std::vector<Suspects> apply_retests(Comparison& comparison, const std::vector<Launch>& base,
                                    const std::vector<Launch>& next, const TurnFolder& turns) {
  if (turns.first_night) {
    keep_only_faults(comparison);
    return {};
  }
  std::vector<Suspects> open = Retester(comparison, base, next, turns).run();
  // A retest uses the ratios by itself, so it needs no advice to.
  if (comparison.remarks.empty()) comparison.steadier_as_ratios = 0;
  return open;
}

}  // namespace fusedstep::results
