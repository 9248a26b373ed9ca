#include <algorithm>
#include <map>
#include <set>

#include <boost/container_hash/hash.hpp>

#include <fusedstep/results/files.hpp>
#include <fusedstep/results/store/sweep_shares.hpp>

namespace fusedstep::results {
namespace {

/// Returns the merged reports, the largest first.
std::vector<std::size_t> merges_among(const std::vector<const SweepPoints*>& reports) {
  std::vector<std::size_t> merges;
  for (std::size_t i = 0; i < reports.size(); ++i) {
    if (reports[i]->is_merged) merges.push_back(i);
  }
  std::ranges::stable_sort(merges, std::greater(),
                           [&](std::size_t i) { return reports[i]->hashes.size(); });
  return merges;
}

/// Whether `whole` has every point of `part`, which has at least one.
bool holds_all_of(const SweepPoints& whole, const SweepPoints& part) {
  return !part.hashes.empty() && std::ranges::includes(whole.hashes, part.hashes);
}

/// Whether the shares hold all of a merged report, and one of them also has later points. That
/// happens if an unfinished share is merged and then resumed.
bool is_outgrown(const SweepPoints& merged,
                 const std::multimap<std::size_t, const SweepPoints*>& shares_by_point) {
  std::set<const SweepPoints*> shares;
  for (const std::size_t point : merged.hashes) {
    const auto [first, end] = shares_by_point.equal_range(point);
    if (first == end) return false;
    // A point without times may also be in the shares of other nights.
    if (std::next(first) == end) shares.insert(first->second);
  }
  return std::ranges::any_of(
      shares, [&](const SweepPoints* share) { return !holds_all_of(merged, *share); });
}

}  // namespace

bool is_merged_sweep(const Report& report) {
  return !member_at(report.context, "sweep/merged_shares").is_null();
}

SweepPoints sweep_points_of(const Report& report) {
  if (!report.context.contains("sweep")) return {};
  SweepPoints points{.is_merged = is_merged_sweep(report)};
  std::size_t sweep = 0;
  for (const char* pointer : {"seed", "commit", "sweep/plan_digest", "sweep/flags"})
    boost::hash_combine(sweep, plain_text(member_at(report.context, pointer)));
  for (const CaseResult& result : report.cases) {
    std::size_t& hash = points.hashes.emplace_back(sweep);
    boost::hash_combine(hash, result.id);
    boost::hash_combine(hash, static_cast<int>(result.status));
    boost::hash_combine(hash, result.digest);
    boost::hash_combine(hash, result.samples);
    points.has_times = points.has_times || !result.samples.empty();
  }
  std::ranges::sort(points.hashes);
  return points;
}

std::vector<bool> find_repeated_sweeps(const std::vector<const SweepPoints*>& reports) {
  std::vector<bool> repeated(reports.size());
  const std::vector<std::size_t> merges = merges_among(reports);
  if (merges.empty()) return repeated;
  std::multimap<std::size_t, const SweepPoints*> shares_by_point;
  for (const SweepPoints* report : reports) {
    if (report->is_merged) continue;
    for (const std::size_t point : report->hashes) shares_by_point.emplace(point, report);
  }

  std::multimap<std::size_t, const SweepPoints*> counted_by_point;
  const auto is_counted = [&](const SweepPoints& report) {
    if (report.hashes.empty()) return false;
    const auto [first, end] = counted_by_point.equal_range(report.hashes.front());
    return std::any_of(first, end,
                       [&](const auto& entry) { return holds_all_of(*entry.second, report); });
  };
  for (const std::size_t i : merges) {
    const SweepPoints& merged = *reports[i];
    repeated[i] = merged.has_times && (is_counted(merged) || is_outgrown(merged, shares_by_point));
    if (repeated[i]) continue;
    for (const std::size_t point : merged.hashes) counted_by_point.emplace(point, &merged);
  }
  for (std::size_t i = 0; i < reports.size(); ++i) {
    if (!reports[i]->is_merged) repeated[i] = is_counted(*reports[i]);
  }
  return repeated;
}

void for_each_report(const std::vector<ReportFile>& files,
                     const std::function<void(const NamedReport&)>& take) {
  // Only one report is in memory at a time, so the files are read twice if one of them is a sweep.
  const auto find_repeated = [&] {
    std::vector<SweepPoints> points;
    for (const ReportFile& file : files) {
      for (const NamedReport& named : read_reports(file))
        points.push_back(sweep_points_of(named.report));
    }
    std::vector<const SweepPoints*> all(points.size());
    std::ranges::transform(points, all.begin(), [](const SweepPoints& one) { return &one; });
    return find_repeated_sweeps(all);
  };
  // A pipe can be read only once.
  const bool can_read_twice =
      std::ranges::none_of(files, [](const ReportFile& file) { return is_stream(file.path); });
  std::vector<bool> repeated;
  std::size_t index = 0;
  for (const ReportFile& file : files) {
    for (const NamedReport& named : read_reports(file)) {
      if (can_read_twice && repeated.empty() && named.report.context.contains("sweep"))
        repeated = find_repeated();
      if (index >= repeated.size() || !repeated[index]) take(named);
      ++index;
    }
  }
}

}  // namespace fusedstep::results
