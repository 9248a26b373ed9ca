#include <algorithm>
#include <map>
#include <set>

#include <fusedstep/results/gate/pairing.hpp>
#include <fusedstep/results/store/matching.hpp>

namespace fusedstep::results {
namespace {

/// Whether two cases ran on other threads or another transport, which an id need not show.
bool are_launched_differently(const CaseSummary& one, const CaseSummary& other) {
  const auto launch_of = [](std::vector<std::string> variant) {
    std::erase_if(variant, [](const std::string& part) {
      return !part.starts_with("threads=") && !part.starts_with("transport=");
    });
    return variant;
  };
  return one.computation.is_known() && other.computation.is_known() &&
         launch_of(one.key.variant) != launch_of(other.key.variant);
}

/// Pairs the two cases of each id that has exactly one left on each side.
void pair_leftovers_by_id(const std::map<CaseKey, std::size_t>& places, bool base_is_pinned,
                          std::vector<CasePair>& pairs) {
  struct Unpaired {
    std::vector<CasePair*> base, next;
  };
  std::map<std::string_view, Unpaired> unpaired;
  for (const auto& [key, place] : places) {
    CasePair& pair = pairs[place];
    if (pair.next.empty()) unpaired[key.id].base.push_back(&pair);
    if (pair.base.empty()) unpaired[key.id].next.push_back(&pair);
  }
  for (const auto& [id, candidates] : unpaired) {
    if (candidates.base.size() != 1 || candidates.next.size() != 1) continue;
    CasePair& pair = *candidates.base[0];
    pair.next.swap(candidates.next[0]->next);
    pair.compares_times = base_is_pinned || !are_launched_differently(*pair.base[0], *pair.next[0]);
  }
}

/// Links each case that only one side has with the other side's cases of the same computation.
class ComputationLinker {
 public:
  ComputationLinker(const std::vector<Launch>& base, std::vector<CasePair>& pairs) : pairs_(pairs) {
    for (CasePair& pair : pairs) {
      for (const CaseSummary* summary : pair.base) pair_of_[summary] = &pair;
    }
    for (const Launch& launch : base) {
      for (const CaseSummary& summary : launch.cases) {
        if (summary.computation.is_known())
          base_by_settings_[summary.computation.settings].push_back(&summary);
      }
    }
  }

  void link(bool base_is_pinned) {
    std::set<CasePair*> replaced;
    for (CasePair& pair : pairs_) {
      if (!pair.base.empty() || pair.next.empty()) continue;
      const CaseSummaries alike = find_alike(pair);
      if (alike.empty()) continue;
      pair.other_side_has_it = true;
      bool is_paired_elsewhere = false;
      for (const CaseSummary* summary : alike) {
        CasePair& theirs = *pair_of_.at(summary);
        is_paired_elsewhere = is_paired_elsewhere || !theirs.next.empty();
        if (theirs.next.empty()) theirs.other_side_has_it = true;
      }
      if (base_is_pinned || is_paired_elsewhere) continue;
      pair.base = alike;
      pair.compares_times = false;
      for (const CaseSummary* summary : alike) replaced.insert(pair_of_.at(summary));
    }
    for (CasePair* pair : replaced) pair->base.clear();
  }

 private:
  /// Returns the base's cases that compute what a case of the new side does, from the oldest on.
  /// Notes on both how the others with its settings differ from it.
  CaseSummaries find_alike(CasePair& pair) {
    CaseSummaries alike;
    const CaseSummary& newest = *pair.next.back();
    for (const CaseSummary* old : base_by_settings_[newest.computation.settings]) {
      const auto is_same = [&](const CaseSummary* now) { return is_same_computation(*old, *now); };
      if (std::ranges::any_of(pair.next, is_same)) {
        alike.push_back(old);
      } else if (CasePair& theirs = *pair_of_.at(old); theirs.next.empty()) {
        pair.near_miss = theirs.near_miss = difference_of(*old, newest);
      }
    }
    return alike;
  }

  static std::string_view difference_of(const CaseSummary& old, const CaseSummary& now) {
    if (old.computation.workers != now.computation.workers)
      return "other workers, on which the result depends (see --workers)";
    if (!must_agree(old.computation, now.computation)) return "another learning rate";
    return old.seed != now.seed ? "another seed" : "other weights or gradients";
  }

  std::vector<CasePair>& pairs_;
  std::map<const CaseSummary*, CasePair*> pair_of_;
  std::map<std::size_t, CaseSummaries> base_by_settings_;
};

}  // namespace

std::vector<CasePair> pair_cases(const std::vector<Launch>& base, const std::vector<Launch>& next) {
  std::vector<CasePair> pairs;
  std::map<CaseKey, std::size_t> places;
  CaseMatcher matcher;
  const auto add = [&](const std::vector<Launch>& launches, CaseSummaries CasePair::* side) {
    for (const Launch& launch : launches) {
      const std::vector<CaseKey> matched = matcher.keys_of(launch);
      for (std::size_t i = 0; i < matched.size(); ++i) {
        const auto [place, is_new] = places.try_emplace(matched[i], pairs.size());
        CasePair& pair = is_new ? pairs.emplace_back() : pairs[place->second];
        (pair.*side).push_back(&launch.cases[i]);
      }
    }
  };
  add(base, &CasePair::base);
  add(next, &CasePair::next);

  const bool base_is_pinned = std::ranges::any_of(base, &Launch::pinned);
  pair_leftovers_by_id(places, base_is_pinned, pairs);
  ComputationLinker(base, pairs).link(base_is_pinned);
  std::erase_if(pairs, [](const CasePair& pair) { return pair.base.empty() && pair.next.empty(); });

  std::vector<CaseKey> keys;
  keys.reserve(pairs.size());
  for (const CasePair& pair : pairs)
    keys.push_back((pair.next.empty() ? pair.base : pair.next)[0]->key);
  const std::vector<std::string> names = names_of(keys);
  for (std::size_t i = 0; i < pairs.size(); ++i) pairs[i].name = names[i];
  return pairs;
}

}  // namespace fusedstep::results
