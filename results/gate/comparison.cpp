#include <algorithm>
#include <map>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/gate/comparison.hpp>
#include <fusedstep/results/gate/judge_speed.hpp>
#include <fusedstep/results/store/matching.hpp>
#include <fusedstep/results/words.hpp>

namespace fusedstep::results {
namespace {

/// That any of a comparison's intervals misses. Half of that is the chance of a false alarm.
constexpr double family_chance = 0.05;

const Reading* first_with(const Readings& readings, Status status) {
  const auto found = std::ranges::find(readings, status, &Reading::status);
  return found != readings.end() ? *found : nullptr;
}

bool any_measured(const Readings& readings) {
  return std::ranges::any_of(readings, [](const Reading* one) { return !one->metric.empty(); });
}

/// What the digests of one case say.
struct Bits {
  std::string change = {};  ///< Empty unless they have changed.
  bool compared = false;
  bool base_has_digest = false, next_has_digest = false;
};

Bits compare_bits(const Pairing& pair, std::vector<std::string>& notes) {
  InputNumbers inputs;
  std::map<std::size_t, const Reading*> expected;
  bool base_agrees = true;
  for (const Reading* reading : pair.base) {
    if (reading->digest.empty()) continue;
    const Reading*& newest = expected[inputs.number_of(*reading)];
    base_agrees = base_agrees && (newest == nullptr || newest->digest == reading->digest);
    newest = reading;
  }
  if (!base_agrees) notes.emplace_back("the base has several digests, of which the newest counts");

  Bits bits{.base_has_digest = !expected.empty()};
  std::map<std::size_t, std::string> seen;
  for (const Reading* reading : pair.next) {
    if (reading->digest.empty() || !bits.change.empty()) continue;
    bits.next_has_digest = true;
    const std::size_t number = inputs.number_of(*reading);
    const std::string& first = seen.emplace(number, reading->digest).first->second;
    if (first != reading->digest)
      bits.change = fmt::format("new launches have both {} and {}", first, reading->digest);
    const auto old = expected.find(number);
    if (old == expected.end()) continue;
    bits.compared = true;
    if (old->second->digest == reading->digest) continue;
    bits.change = fmt::format("digest {} -> {}", old->second->digest, reading->digest);
    if (old->second->model_digest != reading->model_digest)
      notes.emplace_back("a side has no digest of the model, so the model may have changed");
  }
  return bits;
}

std::string why_not_compared(const Bits& bits) {
  if (bits.base_has_digest && bits.next_has_digest) return "the seed, model or data differ";
  if (bits.base_has_digest) return "the new side has no digest";
  return bits.next_has_digest ? "the base is unchecked" : "both sides are unchecked";
}

void note_variants(const Pairing& pair, std::vector<std::string>& notes) {
  if (pair.base.empty() || pair.next.empty()) return;
  const CaseKey& old = pair.base[0]->key;
  const CaseKey& now = pair.next[0]->key;
  if (old.id != now.id) notes.push_back("the base has it as " + old.id);
  const std::vector<std::string> names = names_of({{"", old.variant}, {"", now.variant}});
  const auto odd_part = [](const std::string& name) {
    return name.empty() ? "none" : name.substr(1);
  };
  if (names[0] != names[1])
    notes.push_back(fmt::format("{} -> {}", odd_part(names[0]), odd_part(names[1])));
}

struct Ruling {
  Verdict verdict;
  std::string reason = {};
};

/// The verdict of a case whose bits have changed, or that has no result on the new side.
std::optional<Ruling> rule_on_outcome(const Pairing& pair, const Bits& bits) {
  const auto because = [](const Reading* reading) {
    return fmt::format("{}: {}", to_string(reading->status), reading->reason);
  };
  if (const Reading* wrong = first_with(pair.next, Status::wrong))
    return Ruling{Verdict::changed_bits, "wrong result: " + wrong->reason};
  if (!bits.change.empty()) return Ruling{Verdict::changed_bits, bits.change};

  const bool base_ran = std::ranges::any_of(
      pair.base, [](const Reading* reading) { return reading->status != Status::skipped; });
  if (first_with(pair.next, Status::ok) == nullptr) {
    if (const Reading* failed = first_with(pair.next, Status::failed))
      return Ruling{Verdict::failed, failed->reason};
    if (base_ran) return Ruling{Verdict::missing, pair.next.empty() ? "" : because(pair.next[0])};
    return Ruling{pair.base.empty() ? Verdict::added : Verdict::inconclusive,
                  because((pair.next.empty() ? pair.base : pair.next)[0])};
  }
  return std::nullopt;
}

/// For a case that ran on the new side: all that the gate holds against it apart from its speed,
/// from the worst.
std::vector<Ruling> shortfalls_of(const Pairing& pair, const Bits& bits) {
  std::vector<Ruling> found;
  if (const Reading* failed = first_with(pair.next, Status::failed))
    found.push_back({Verdict::failed, "a launch failed: " + failed->reason});
  if (!has_speeds(pair) && any_measured(pair.base))
    found.push_back({Verdict::missing, "it has no measurement"});
  if (bits.base_has_digest && !bits.compared && std::ranges::none_of(pair.next, &Reading::checked))
    found.push_back({Verdict::unchecked, "it ran with -c 0"});
  return found;
}

/// The verdict of a case that ran on the new side, but has no speeds to compare.
Ruling rule_without_speeds(const Pairing& pair, const Bits& bits) {
  if (first_with(pair.base, Status::ok) == nullptr) {
    if (pair.base.empty()) return {Verdict::added};
    return {Verdict::added, fmt::format("the base has it as {}: {}",
                                        to_string(pair.base[0]->status), pair.base[0]->reason)};
  }
  if (any_measured(pair.base)) return {Verdict::missing};
  if (any_measured(pair.next)) return {Verdict::inconclusive, "the base has no measurement"};
  return {bits.compared ? Verdict::same : Verdict::inconclusive, "nothing was measured"};
}

bool passes(Verdict verdict, const GateOptions& options) {
  if (verdict == Verdict::failed) return options.allow_failed;
  if (verdict == Verdict::missing) return options.allow_missing;
  if (verdict == Verdict::unchecked) return options.allow_unchecked;
  return verdict >= Verdict::inconclusive;
}

/// Every ruling that applies to a case. Its reason, if it has one, is a note.
std::vector<Ruling> rulings_on(const Pairing& pair, const Bits& bits, Verdict by_speed) {
  if (const std::optional<Ruling> outcome = rule_on_outcome(pair, bits)) return {*outcome};
  std::vector<Ruling> all = shortfalls_of(pair, bits);
  all.push_back(has_speeds(pair) ? Ruling{by_speed} : rule_without_speeds(pair, bits));
  return all;
}

Judged judge(const Pairing& pair, const GateOptions& options, double chance) {
  Judged judged = has_speeds(pair) ? judge_speed(pair, options, chance) : Judged{pair.name};
  std::vector<std::string> on_bits;
  const Bits bits = compare_bits(pair, on_bits);
  if (!bits.compared && bits.change.empty() && first_with(pair.base, Status::ok) != nullptr &&
      first_with(pair.next, Status::ok) != nullptr)
    on_bits.push_back("bits not compared: " + why_not_compared(bits));

  const std::vector<Ruling> rulings = rulings_on(pair, bits, judged.verdict);
  // The worst that is not allowed counts, so that allowing one shortfall hides no other.
  judged.verdict = std::ranges::min(rulings, {}, [&](const Ruling& ruling) {
                     return std::pair(passes(ruling.verdict, options), ruling.verdict);
                   }).verdict;
  judged.passes = passes(judged.verdict, options);
  judged.bits_compared = bits.compared;
  if (judged.shift && judged.verdict != Verdict::inconclusive) judged.shift->launches_needed = 0;

  std::vector<std::string> notes;
  for (const Ruling& ruling : rulings) {
    if (!passes(ruling.verdict, options)) judged.refused_as.push_back(ruling.verdict);
    if (!ruling.reason.empty()) notes.push_back(ruling.reason);
  }
  notes.insert(notes.end(), on_bits.begin(), on_bits.end());
  note_variants(pair, notes);
  judged.notes.insert(judged.notes.begin(), notes.begin(), notes.end());
  return judged;
}

bool is_steadier_as_ratio(const Pairing& pair, const Judged& judged, GateOptions options) {
  if (options.scale != Scale::none || judged.verdict != Verdict::inconclusive || !judged.shift)
    return false;
  options.scale = Scale::steadier;
  return judge_speed(pair, options, family_chance).shift.value().noise < 0.7 * judged.shift->noise;
}

void require_common_case(const std::vector<Pairing>& pairs) {
  std::vector<std::string> base;
  std::vector<std::string> next;
  for (const Pairing& pair : pairs) {
    if (!pair.base.empty() && !pair.next.empty()) return;
    (pair.next.empty() ? base : next).push_back(pair.name);
  }
  bad_input("the two sides have no case in common: the base has {}, and the new side {}",
            base.empty() ? "none" : some_of(base, 1), next.empty() ? "none" : some_of(next, 1));
}

std::vector<const Facts*> facts_in(const std::vector<Launch>& launches) {
  std::vector<const Facts*> all;
  for (const Launch& launch : launches) {
    if (!launch.is_crash_record()) all.push_back(&launch.facts);
  }
  return all;
}

}  // namespace

std::string_view to_string(Verdict verdict) {
  constexpr std::array<std::string_view, 9> names{"changed bits", "slower",    "failed",
                                                  "missing",      "unchecked", "inconclusive",
                                                  "faster",       "new",       "same"};
  return names.at(static_cast<std::size_t>(verdict));
}

std::size_t Comparison::count(Verdict verdict) const {
  return std::ranges::count(cases, verdict, &Judged::verdict);
}

bool Comparison::has_evidence() const {
  return std::ranges::any_of(
      cases, [](const Judged& judged) { return judged.bits_compared || judged.shift.has_value(); });
}

int Comparison::exit_code() const {
  if (count(Verdict::changed_bits) > 0) return 1;
  if (count(Verdict::slower) > 0) return 3;
  const bool is_whole = unfinished.empty() || options.allow_failed;
  return is_whole && has_evidence() && std::ranges::all_of(cases, &Judged::passes) ? 0 : 4;
}

Comparison compare(const std::vector<Launch>& base, const std::vector<Launch>& next,
                   const GateOptions& options) {
  const std::vector<Pairing> pairs = pair_cases(base, next);
  if (std::ranges::all_of(next, &Launch::complete)) require_common_case(pairs);
  const auto tests = std::max<std::ptrdiff_t>(std::ranges::count_if(pairs, has_speeds), 1);
  const std::vector<const Facts*> base_facts = facts_in(base);
  const std::vector<const Facts*> next_facts = facts_in(next);
  Comparison comparison{options, base_facts.size(), next_facts.size()};
  for (const Pairing& pair : pairs) {
    comparison.cases.push_back(judge(pair, options, family_chance / static_cast<double>(tests)));
    if (is_steadier_as_ratio(pair, comparison.cases.back(), options))
      ++comparison.steadier_as_ratios;
  }
  comparison.differences = differences(base_facts, next_facts);
  for (const Launch& launch : next) {
    if (!launch.complete) comparison.unfinished.push_back(launch.name);
  }
  return comparison;
}

}  // namespace fusedstep::results
