#include <algorithm>
#include <map>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/gate/comparison.hpp>
#include <fusedstep/results/gate/judge_speed.hpp>
#include <fusedstep/results/words.hpp>

namespace fusedstep::results {
namespace {

/// That any of a comparison's intervals misses. Half of that is the chance of a false alarm.
constexpr double family_chance = 0.05;

const Reading* first_with(const Readings& readings, Status status) {
  const auto found = std::ranges::find(readings, status, &Reading::status);
  return found != readings.end() ? *found : nullptr;
}

/// Returns how the bits have changed, if they have, and notes what could not be compared.
std::string compare_bits(const Pairing& pair, std::vector<std::string>& notes) {
  std::map<std::string, std::string> expected;
  bool base_agrees = true;
  for (const Reading* reading : pair.base) {
    if (reading->digest.empty()) continue;
    std::string& newest = expected[reading->inputs];
    base_agrees = base_agrees && (newest.empty() || newest == reading->digest);
    newest = reading->digest;
  }
  if (!base_agrees) notes.emplace_back("the base has several digests, of which the newest counts");

  std::map<std::string, std::string> seen;
  bool compared = false;
  for (const Reading* reading : pair.next) {
    if (reading->digest.empty()) continue;
    if (const auto old = expected.find(reading->inputs); old != expected.end()) {
      if (old->second != reading->digest)
        return fmt::format("digest {} -> {}", old->second, reading->digest);
      compared = true;
    }
    const std::string& first = seen.emplace(reading->inputs, reading->digest).first->second;
    if (first != reading->digest)
      return fmt::format("new launches have both {} and {}", first, reading->digest);
  }
  if (compared || first_with(pair.base, Status::ok) == nullptr ||
      first_with(pair.next, Status::ok) == nullptr)
    return "";
  if (expected.empty() != seen.empty())
    notes.emplace_back("bits not compared: a side is unchecked");
  if (!expected.empty() && !seen.empty())
    notes.emplace_back("bits not compared: the seed, model file or data differ");
  return "";
}

void note_variants(const Pairing& pair, std::vector<std::string>& notes) {
  if (pair.base.empty() || pair.next.empty()) return;
  const std::vector<std::string> names = names_of({pair.base[0]->key, pair.next[0]->key});
  const auto odd_part = [start = pair.base[0]->key.id.size() + 1](const std::string& name) {
    return name.size() > start ? name.substr(start) : "none";
  };
  if (names[0] != names[1])
    notes.push_back(fmt::format("{} -> {}", odd_part(names[0]), odd_part(names[1])));
}

struct Ruling {
  Verdict verdict;
  std::string reason = {};
};

/// The verdict, unless it depends on speed.
std::optional<Ruling> rule_on_outcome(const Pairing& pair, std::vector<std::string>& notes) {
  const auto because = [](const Reading* reading) {
    return fmt::format("{}: {}", to_string(reading->status), reading->reason);
  };
  if (const Reading* wrong = first_with(pair.next, Status::wrong))
    return Ruling{Verdict::changed_bits, "wrong result: " + wrong->reason};
  if (const std::string change = compare_bits(pair, notes); !change.empty())
    return Ruling{Verdict::changed_bits, change};
  if (const Reading* failed = first_with(pair.next, Status::failed))
    return Ruling{Verdict::failed, failed->reason};

  const bool base_ran = std::ranges::any_of(
      pair.base, [](const Reading* reading) { return reading->status != Status::skipped; });
  if (first_with(pair.next, Status::ok) == nullptr) {
    if (base_ran) return Ruling{Verdict::missing, pair.next.empty() ? "" : because(pair.next[0])};
    return Ruling{pair.base.empty() ? Verdict::added : Verdict::inconclusive,
                  because((pair.next.empty() ? pair.base : pair.next)[0])};
  }
  if (first_with(pair.base, Status::ok) == nullptr)
    return Ruling{Verdict::added,
                  pair.base.empty() ? "" : "the base has it as " + because(pair.base[0])};
  if (has_speeds(pair)) return std::nullopt;
  const auto measured = [](const Reading* reading) { return !reading->metric.empty(); };
  if (std::ranges::any_of(pair.base, measured))
    return Ruling{Verdict::missing, "it has no measurement"};
  if (std::ranges::any_of(pair.next, measured))
    return Ruling{Verdict::inconclusive, "the base has no measurement"};
  const bool has_bits = !first_with(pair.next, Status::ok)->digest.empty() && notes.empty();
  return Ruling{has_bits ? Verdict::same : Verdict::inconclusive, "nothing was measured"};
}

Judged judge(const Pairing& pair, const GateOptions& options, double chance) {
  Judged judged = has_speeds(pair) ? judge_speed(pair, options, chance) : Judged{pair.name};
  std::vector<std::string> notes;
  const std::optional<Ruling> ruling = rule_on_outcome(pair, notes);
  // Allowing a launch to fail does not allow the others to be slower.
  const bool stays_slower =
      ruling && ruling->verdict == Verdict::failed && judged.verdict == Verdict::slower;
  if (ruling && !stays_slower) judged.verdict = ruling->verdict;
  if (ruling && !ruling->reason.empty())
    notes.insert(notes.begin(), (stays_slower ? "a launch failed: " : "") + ruling->reason);
  note_variants(pair, notes);
  judged.notes.insert(judged.notes.begin(), notes.begin(), notes.end());
  if (judged.shift && judged.verdict != Verdict::inconclusive) judged.shift->launches_needed = 0;
  judged.passes = judged.verdict > Verdict::missing ||
                  (judged.verdict == Verdict::failed && options.allow_failed) ||
                  (judged.verdict == Verdict::missing && options.allow_missing);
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
  std::vector<const Facts*> all(launches.size());
  std::ranges::transform(launches, all.begin(), [](const Launch& launch) { return &launch.facts; });
  return all;
}

}  // namespace

std::string_view to_string(Verdict verdict) {
  constexpr std::array<std::string_view, 8> names{"changed bits", "slower", "failed", "missing",
                                                  "inconclusive", "faster", "new",    "same"};
  return names.at(static_cast<std::size_t>(verdict));
}

std::size_t Comparison::count(Verdict verdict) const {
  return std::ranges::count(cases, verdict, &Judged::verdict);
}

int Comparison::exit_code() const {
  if (count(Verdict::changed_bits) > 0) return 1;
  if (count(Verdict::slower) > 0) return 3;
  const bool is_whole = unfinished.empty() || options.allow_failed;
  return is_whole && std::ranges::all_of(cases, &Judged::passes) ? 0 : 4;
}

Comparison compare(const std::vector<Launch>& base, const std::vector<Launch>& next,
                   const GateOptions& options) {
  const std::vector<Pairing> pairs = pair_cases(base, next);
  if (std::ranges::all_of(next, &Launch::complete)) require_common_case(pairs);
  const auto tests = std::max<std::ptrdiff_t>(std::ranges::count_if(pairs, has_speeds), 1);
  Comparison comparison{options, base.size(), next.size()};
  for (const Pairing& pair : pairs) {
    comparison.cases.push_back(judge(pair, options, family_chance / static_cast<double>(tests)));
    if (is_steadier_as_ratio(pair, comparison.cases.back(), options))
      ++comparison.steadier_as_ratios;
  }
  comparison.differences = differences(facts_in(base), facts_in(next));
  for (const Launch& launch : next) {
    if (!launch.complete) comparison.unfinished.push_back(launch.name);
  }
  return comparison;
}

}  // namespace fusedstep::results
