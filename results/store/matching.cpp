#include <algorithm>
#include <set>

#include <fmt/core.h>

#include <fusedstep/results/store/matching.hpp>

namespace fusedstep::results {
namespace {

/// Returns the keys under which `ids_by_content_` may hold an earlier launch of the same case and
/// content. The case itself is stored under the first. The last key has the result's digest, since
/// an equal result shows that the model is the same where a report has no digest of the model.
std::vector<std::string> contents_of(const CaseSummary& summary) {
  std::vector<std::string> contents;
  if (summary.model_modified.empty())
    contents.push_back(fmt::format("{} model {}", summary.pathless_id, summary.model_digest));
  const bool has_weights = !summary.model_digest.empty() || !summary.model_modified.empty();
  if (has_weights && !summary.digest.empty())
    contents.push_back(fmt::format("{} result {}", summary.pathless_id, summary.digest));
  return contents;
}

/// Whether two cases read the same weights or gradients, or neither reads any. Reports of release
/// 0.1.0 have only a file's path and time. Against a later report, the path or an equal result must
/// do.
bool has_same_model(const CaseSummary& one, const CaseSummary& other) {
  if (one.model_modified.empty() && other.model_modified.empty())
    return one.model_digest == other.model_digest;
  if (one.model_path.empty() || other.model_path.empty()) return false;
  if (!one.digest.empty() && one.digest == other.digest) return true;
  const bool both_have_times = !one.model_modified.empty() && !other.model_modified.empty();
  return one.model_path == other.model_path &&
         (!both_have_times || one.model_modified == other.model_modified);
}

}  // namespace

bool is_same_computation(const CaseSummary& one, const CaseSummary& other) {
  return must_agree(one.computation, other.computation) && one.seed == other.seed &&
         has_same_model(one, other);
}

std::vector<CaseKey> CaseMatcher::keys_of(const Launch& launch) {
  std::vector<CaseKey> keys = keys_after_moves(launch);
  join_equal_work(launch, keys);
  return keys;
}

void CaseMatcher::join_equal_work(const Launch& launch, std::vector<CaseKey>& keys) {
  // Two cases of one launch stay apart, even if they do the same work.
  std::set<CaseKey> taken;
  std::vector<std::size_t> unsettled;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (!launch.cases[i].computation.is_known()) continue;
    const auto known = first_keys_.find(keys[i]);
    if (known != first_keys_.end() && known->second == keys[i]) {
      taken.insert(keys[i]);
    } else {
      unsettled.push_back(i);
    }
  }
  for (const std::size_t i : unsettled) {
    const CaseSummary& summary = launch.cases[i];
    const auto [first, end] = keys_by_work_.equal_range(summary.computation.work);
    const auto earlier = std::find_if(first, end, [&](const auto& entry) {
      return !taken.contains(entry.second.first) && has_same_model(summary, *entry.second.second);
    });
    CaseKey& key = first_keys_[keys[i]];
    key = earlier != end ? earlier->second.first : keys[i];
    if (earlier == end) keys_by_work_.emplace(summary.computation.work, std::pair(key, &summary));
    taken.insert(keys[i] = key);
  }
}

std::vector<CaseKey> CaseMatcher::keys_after_moves(const Launch& launch) {
  // Two cases of one launch stay apart, even if one's file is a copy of the other's.
  std::set<std::string> taken;
  for (const CaseSummary& summary : launch.cases) {
    if (const auto known = first_ids_.find(summary.key.id); known != first_ids_.end())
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
  keys.reserve(launch.cases.size());
  for (const CaseSummary& summary : launch.cases) {
    CaseKey& key = keys.emplace_back(summary.key);
    if (summary.pathless_id.empty()) continue;
    const std::vector<std::string> contents = contents_of(summary);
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

std::size_t InputClassifier::class_of(const CaseSummary& summary) {
  const auto [place, is_new] = numbers_.try_emplace(
      fmt::format("{} {} {}", summary.inputs, summary.model_digest, summary.model_modified),
      numbers_.size());
  if (!is_new) return place->second;
  const bool has_digest = !summary.model_digest.empty();
  const bool has_time = !summary.model_modified.empty();
  Newest& newest = newest_[summary.inputs];
  const bool is_other_kind = (has_digest && newest.has_time && !newest.has_digest) ||
                             (has_time && newest.has_digest && !newest.has_time);
  if (is_other_kind) place->second = newest.number;
  newest = {place->second, has_digest || is_other_kind, has_time || is_other_kind};
  return place->second;
}

}  // namespace fusedstep::results
