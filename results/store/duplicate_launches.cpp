#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include <boost/container_hash/hash.hpp>

#include <fusedstep/results/store/duplicate_launches.hpp>

namespace fusedstep::results {

Fingerprint fingerprint_of(const Report& report) {
  Fingerprint found{.sweep = sweep_points_of(report)};
  for (const char* name : {"started", "run_id", "command"})
    boost::hash_combine(found.start, report.context_text(name));
  for (const CaseResult& result : report.cases) {
    boost::hash_combine(found.results, result.id);
    boost::hash_combine(found.results, static_cast<int>(result.status));
    boost::hash_combine(found.results, result.digest);
    boost::hash_combine(found.results, result.samples);
    for (const auto& [name, metric] : result.metrics)
      boost::hash_combine(found.results, metric.value);
  }
  return found;
}

std::size_t remove_duplicates(std::vector<Launch>& launches, const std::vector<Launch>& others) {
  std::map<std::size_t, std::set<std::size_t>> results_by_start;
  for (const Launch& launch : launches)
    results_by_start[launch.fingerprint.start].insert(launch.fingerprint.results);
  for (const Launch& other : others)
    results_by_start[other.fingerprint.start].insert(other.fingerprint.results);
  // Two reports are the same launch if their results are equal and their start is unique. If
  // several launches have the same start, the names must be equal too.
  using Identity = std::tuple<std::size_t, std::size_t, std::string>;
  const auto identity_of = [&](const Launch& launch) {
    const Fingerprint& hashes = launch.fingerprint;
    const bool start_is_unique =
        !launch.started.empty() && results_by_start[hashes.start].size() == 1;
    return Identity(hashes.start, hashes.results, start_is_unique ? std::string() : launch.name);
  };

  std::set<FileId> their_files;
  std::set<Identity> their_launches;
  std::set<std::size_t> their_merged_points;
  std::set<std::size_t> their_shares_points;
  for (const Launch& other : others) {
    const SweepPoints& sweep = other.fingerprint.sweep;
    (sweep.is_merged ? their_merged_points : their_shares_points)
        .insert(sweep.hashes.begin(), sweep.hashes.end());
    their_files.insert(other.file.id);
    their_launches.insert(identity_of(other));
  }
  // One side may have a sweep's shares, and the other their merged report.
  const auto is_in_other_form = [&](const SweepPoints& sweep) {
    const auto& theirs = sweep.is_merged ? their_shares_points : their_merged_points;
    return sweep.has_times && std::ranges::all_of(sweep.hashes, [&](std::size_t point) {
             return theirs.contains(point);
           });
  };
  const auto is_duplicate = [&](const Launch& launch) {
    return their_files.contains(launch.file.id) || their_launches.contains(identity_of(launch)) ||
           is_in_other_form(launch.fingerprint.sweep);
  };
  return std::ranges::all_of(launches, is_duplicate) ? 0 : std::erase_if(launches, is_duplicate);
}

}  // namespace fusedstep::results
