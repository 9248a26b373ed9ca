#include <map>

#include <fusedstep/results/gate/pairing.hpp>
#include <fusedstep/results/store/matching.hpp>

namespace fusedstep::results {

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
    if (candidates.base.size() == 1 && candidates.next.size() == 1)
      candidates.base[0]->next.swap(candidates.next[0]->next);
  }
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
