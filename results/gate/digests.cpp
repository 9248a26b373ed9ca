#include <algorithm>
#include <map>
#include <ranges>

#include <fmt/core.h>

#include <fusedstep/results/gate/digests.hpp>
#include <fusedstep/results/store/matching.hpp>

namespace fusedstep::results {
namespace {

/// Cases that have a digest, by `Computation::settings`, from the oldest on.
class DigestIndex {
 public:
  void add(const CaseSummary& summary) {
    if (!summary.digest.empty() && summary.computation.is_known())
      cases_[summary.computation.settings].push_back(&summary);
  }

  /// Returns the newest case that must have the digest of `summary`, or null.
  const CaseSummary* newest_like(const CaseSummary& summary) const {
    const auto found = cases_.find(summary.computation.settings);
    if (found == cases_.end() || summary.digest.empty()) return nullptr;
    for (const CaseSummary* other : found->second | std::views::reverse) {
      if (is_same_computation(summary, *other)) return other;
    }
    return nullptr;
  }

 private:
  std::map<std::size_t, CaseSummaries> cases_;
};

void compare_with_base(const CaseSummary& old, const CaseSummary& now, DigestCheck& digests) {
  digests.compared = true;
  if (old.digest == now.digest) return;
  digests.change = fmt::format("digest {} -> {}", old.digest, now.digest);
  if (old.model_digest != now.model_digest)
    digests.notes.emplace_back("a side has no digest of the model, so the model may have changed");
}

DigestCheck check_pair(const CasePair& pair, const DigestIndex& whole_base) {
  DigestCheck digests;
  InputClassifier inputs;
  std::map<std::size_t, const CaseSummary*> expected;
  bool base_agrees = true;
  for (const CaseSummary* summary : pair.base) {
    if (summary->digest.empty()) continue;
    const CaseSummary*& newest = expected[inputs.class_of(*summary)];
    base_agrees = base_agrees && (newest == nullptr || newest->digest == summary->digest);
    newest = summary;
  }
  if (!base_agrees)
    digests.notes.emplace_back("the base has several digests, of which the newest counts");
  digests.base_has_digest = !expected.empty();

  std::map<std::size_t, std::string> seen;
  const CaseSummary* stand_in = nullptr;
  for (const CaseSummary* summary : pair.next) {
    if (summary->digest.empty() || !digests.change.empty()) continue;
    digests.next_has_digest = true;
    const std::size_t number = inputs.class_of(*summary);
    const std::string& first = seen.emplace(number, summary->digest).first->second;
    if (first != summary->digest)
      digests.change = fmt::format("new launches have both {} and {}", first, summary->digest);
    if (const auto old = expected.find(number); old != expected.end()) {
      compare_with_base(*old->second, *summary, digests);
    } else if (const CaseSummary* other = whole_base.newest_like(*summary)) {
      stand_in = other;
      compare_with_base(*other, *summary, digests);
    }
  }
  if (stand_in != nullptr) {
    digests.notes.push_back(fmt::format("{} bits as the base's {}",
                                        digests.change.empty() ? "the same" : "not the same",
                                        stand_in->key.id));
  }
  return digests;
}

/// Finds the new cases that disagree with an earlier new case of the same computation. A case that
/// has changed already is left out, so that it casts no doubt on the right ones.
void check_among_new(const std::vector<CasePair>& pairs, std::vector<DigestCheck>& checks) {
  DigestIndex earlier;
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    std::string& change = checks[i].change;
    for (const CaseSummary* summary : pairs[i].next) {
      const CaseSummary* other = earlier.newest_like(*summary);
      if (!change.empty() || other == nullptr || other->digest == summary->digest) continue;
      change = fmt::format("digest {}, but the same computation has {} in {}", summary->digest,
                           other->digest, other->key.id);
    }
    if (!change.empty()) continue;
    for (const CaseSummary* summary : pairs[i].next) earlier.add(*summary);
  }
}

}  // namespace

std::vector<DigestCheck> check_digests(const std::vector<CasePair>& pairs,
                                       const std::vector<Launch>& base) {
  DigestIndex whole_base;
  for (const Launch& launch : base) {
    for (const CaseSummary& summary : launch.cases) whole_base.add(summary);
  }
  std::vector<DigestCheck> checks;
  checks.reserve(pairs.size());
  for (const CasePair& pair : pairs) checks.push_back(check_pair(pair, whole_base));
  check_among_new(pairs, checks);
  return checks;
}

}  // namespace fusedstep::results
