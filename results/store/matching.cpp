#include <algorithm>
#include <set>

#include <fmt/core.h>

#include <fusedstep/results/store/matching.hpp>

namespace fusedstep::results {
namespace {

/// The texts under which an earlier reading of the same case and content would have been filed. The
/// first is this reading's own. Where a report has no digest of the model, an equal result shows
/// that the model is the same.
std::vector<std::string> contents_of(const Reading& reading) {
  std::vector<std::string> contents;
  if (reading.model_modified.empty())
    contents.push_back(fmt::format("{} model {}", reading.pathless_id, reading.model_digest));
  const bool has_weights = !reading.model_digest.empty() || !reading.model_modified.empty();
  if (has_weights && !reading.digest.empty())
    contents.push_back(fmt::format("{} result {}", reading.pathless_id, reading.digest));
  return contents;
}

}  // namespace

std::vector<CaseKey> CaseMatcher::keys_of(const Launch& launch) {
  // Two cases of one launch stay apart, even if one's file is a copy of the other's.
  std::set<std::string> taken;
  for (const Reading& reading : launch.readings) {
    if (const auto known = first_ids_.find(reading.key.id); known != first_ids_.end())
      taken.insert(known->second);
  }
  const auto first_id_for = [&](const std::vector<std::string>& contents, const std::string& own) {
    for (const std::string& content : contents) {
      for (const std::string& id : ids_by_content_[content]) {
        if (!taken.contains(id)) return id;
      }
    }
    return own;
  };

  std::vector<CaseKey> keys;
  keys.reserve(launch.readings.size());
  for (const Reading& reading : launch.readings) {
    CaseKey& key = keys.emplace_back(reading.key);
    if (reading.pathless_id.empty()) continue;
    const std::vector<std::string> contents = contents_of(reading);
    const auto [known, is_new] = first_ids_.try_emplace(key.id);
    if (is_new) known->second = first_id_for(contents, key.id);
    key.id = known->second;
    taken.insert(key.id);
    if (contents.empty()) continue;
    std::vector<std::string>& ids = ids_by_content_[contents[0]];
    if (std::ranges::count(ids, key.id) == 0) ids.push_back(key.id);
  }
  return keys;
}

std::size_t InputNumbers::number_of(const Reading& reading) {
  const auto [place, is_new] = numbers_.try_emplace(
      fmt::format("{} {} {}", reading.inputs, reading.model_digest, reading.model_modified),
      numbers_.size());
  if (!is_new) return place->second;
  const bool has_digest = !reading.model_digest.empty();
  const bool has_time = !reading.model_modified.empty();
  Newest& newest = newest_[reading.inputs];
  const bool is_other_kind = (has_digest && newest.has_time && !newest.has_digest) ||
                             (has_time && newest.has_digest && !newest.has_time);
  if (is_other_kind) place->second = newest.number;
  newest = {place->second, has_digest || is_other_kind, has_time || is_other_kind};
  return place->second;
}

}  // namespace fusedstep::results
