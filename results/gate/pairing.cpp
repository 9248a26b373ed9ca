#include <map>

#include <fusedstep/results/gate/pairing.hpp>
#include <fusedstep/results/store/matching.hpp>

namespace fusedstep::results {

std::vector<Pairing> pair_cases(const std::vector<Launch>& base, const std::vector<Launch>& next) {
  std::vector<Pairing> pairs;
  std::map<CaseKey, std::size_t> places;
  CaseMatcher matcher;
  const auto add = [&](const std::vector<Launch>& launches, Readings Pairing::* side) {
    for (const Launch& launch : launches) {
      const std::vector<CaseKey> matched = matcher.keys_of(launch);
      for (std::size_t i = 0; i < matched.size(); ++i) {
        const auto [place, is_new] = places.try_emplace(matched[i], pairs.size());
        Pairing& pair = is_new ? pairs.emplace_back() : pairs[place->second];
        (pair.*side).push_back(&launch.readings[i]);
      }
    }
  };
  add(base, &Pairing::base);
  add(next, &Pairing::next);

  struct Single {
    std::vector<Pairing*> base, next;
  };
  std::map<std::string_view, Single> singles;
  for (const auto& [key, place] : places) {
    Pairing& pair = pairs[place];
    if (pair.next.empty()) singles[key.id].base.push_back(&pair);
    if (pair.base.empty()) singles[key.id].next.push_back(&pair);
  }
  for (const auto& [id, single] : singles) {
    if (single.base.size() == 1 && single.next.size() == 1)
      single.base[0]->next.swap(single.next[0]->next);
  }
  std::erase_if(pairs, [](const Pairing& pair) { return pair.base.empty() && pair.next.empty(); });

  std::vector<CaseKey> keys;
  keys.reserve(pairs.size());
  for (const Pairing& pair : pairs)
    keys.push_back((pair.next.empty() ? pair.base : pair.next)[0]->key);
  const std::vector<std::string> names = names_of(keys);
  for (std::size_t i = 0; i < pairs.size(); ++i) pairs[i].name = names[i];
  return pairs;
}

}  // namespace fusedstep::results
