#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <fusedstep/results/sweep/scaling.hpp>

namespace fusedstep::results {
namespace {

double count_of(const CaseResult& result, std::string_view name) {
  const json::value* value = result.params.if_contains(name);
  return value != nullptr && value->is_number() ? std::max(value->to_number<double>(), 1.0) : 1;
}

double work_of(const CaseResult& result) {
  if (result.id.starts_with("optim/")) return count_of(result, "ranks");
  if (result.id.starts_with("checkpoint/")) return 1;
  // Only a perceptron, which has `widths`, does work for each sample. Any other case does the same
  // work for each worker.
  return count_of(result, result.params.contains("widths") ? "batch" : "workers");
}

void set_speedup(const ScalingPoint& base, ScalingPoint& point) {
  point.speedup = point.work / point.seconds / (base.work / base.seconds);
  point.efficiency = point.speedup * base.cores() / point.cores();
}

/// Sets `digest_held`. Only points with the same workers and batch must have the same digest, and
/// those two grow with the ranks unless the plan fixes them.
void compare_digests(std::vector<ScalingPoint>& points) {
  std::map<std::pair<std::string, std::string>, std::vector<ScalingPoint*>> alike;
  for (ScalingPoint& point : points) {
    if (!point.result->digest.empty())
      alike[{point.result->param("workers"), point.result->param("batch")}].push_back(&point);
  }
  for (const auto& [definition, group] : alike) {
    std::set<std::string> digests;
    for (const ScalingPoint* point : group) digests.insert(point->result->digest);
    if (group.size() < 2) continue;
    for (ScalingPoint* point : group) point->digest_held = digests.size() == 1;
  }
}

/// Returns the points of the thread count that was measured on the most numbers of ranks.
std::vector<ScalingPoint> longest_line(const std::vector<ScalingPoint>& points) {
  std::map<double, std::map<double, ScalingPoint>> lines;
  for (const ScalingPoint& point : points) {
    if (!point.oversubscribed()) lines[point.threads].emplace(point.ranks, point);
  }
  std::vector<ScalingPoint> longest;
  for (const auto& [threads, line] : lines) {
    if (line.size() < longest.size()) continue;
    longest.clear();
    for (const auto& [ranks, point] : line) longest.push_back(point);
  }
  return longest;
}

/// Fits time = a + b / ranks by weighted least squares, with the weights 1 / time^2, so that
/// relative errors count. With b > 0 this is Amdahl's law, and with b < 0 it is the traffic of an
/// all-reduce, which grows as 1 - 1 / ranks. The projection never scales better than ideally beyond
/// the last measured point.
void project(Scaling& scaling) {
  const std::vector<ScalingPoint> line = longest_line(scaling.points);
  if (line.size() < 2 || line.back().ranks >= projected_ranks) return;
  double weights = 0;
  double mean_x = 0;
  double mean_time = 0;
  double spread = 0;
  double slope = 0;
  for (const ScalingPoint& point : line) weights += std::pow(point.seconds, -2);
  const auto weight = [&](const ScalingPoint& point) {
    return std::pow(point.seconds, -2) / weights;
  };
  for (const ScalingPoint& point : line) {
    mean_x += weight(point) / point.ranks;
    mean_time += weight(point) * point.seconds;
  }
  for (const ScalingPoint& point : line) {
    spread += weight(point) * std::pow(1 / point.ranks - mean_x, 2);
    slope += weight(point) * (1 / point.ranks - mean_x) * (point.seconds - mean_time);
  }
  slope /= spread;
  if (!std::isfinite(slope)) return;

  const ScalingPoint& last = line.back();
  // A superlinear speed-up, as from caches, is not extrapolated.
  const double best_seconds = last.seconds * std::max(last.efficiency, 1.0);
  scaling.fitted_points = static_cast<int>(line.size());
  scaling.projection.push_back(last);
  for (int ranks = 2; ranks <= projected_ranks; ranks *= 2) {
    const double growth = ranks / last.ranks;
    if (growth <= 1) continue;
    const double work = last.work * (scaling.is_weak() ? growth : 1);
    const double seconds = std::max(mean_time + slope * (1.0 / ranks - mean_x),
                                    best_seconds * work / last.work / growth);
    scaling.projection.push_back({.result = nullptr,
                                  .ranks = static_cast<double>(ranks),
                                  .threads = last.threads,
                                  .seconds = seconds,
                                  .work = work});
    set_speedup(scaling.points.front(), scaling.projection.back());
  }
}

json::value optional_as_json(std::optional<bool> held) {
  return held ? json::value(*held) : json::value();
}

json::object scaling_as_json(const Scaling& scaling) {
  json::array ids;
  for (const ScalingPoint& point : scaling.points) ids.emplace_back(point.result->id);
  json::object all{{"series", scaling.name},
                   {"kind", scaling.is_weak() ? "weak" : "strong"},
                   {"cases", std::move(ids)},
                   {"digest_held", optional_as_json(scaling.digest_held())}};
  if (scaling.projection.empty()) return all;
  const ScalingPoint& end = scaling.projection.back();
  all["projected"] = {{"ranks", projected_ranks},
                      {"threads", static_cast<int>(end.threads)},
                      {"fitted_points", scaling.fitted_points},
                      {"time", end.seconds},
                      {"scaling_speedup", end.speedup},
                      {"efficiency", end.efficiency}};
  return all;
}

}  // namespace

json::value sweep_detail(const CaseResult& result, std::string_view name) {
  return member_at(result.details, std::string("sweep/").append(name));
}

bool ScalingPoint::oversubscribed() const {
  return result != nullptr && sweep_detail(*result, "oversubscribed") == true;
}

bool Scaling::is_weak() const {
  return std::ranges::count(points, points.front().work, &ScalingPoint::work) < std::ssize(points);
}

std::optional<bool> Scaling::digest_held() const {
  std::optional<bool> held;
  for (const ScalingPoint& point : points) {
    if (point.digest_held) held = held.value_or(true) && *point.digest_held;
  }
  return held;
}

std::vector<Scaling> scalings_of(const std::vector<CaseResult>& cases) {
  std::vector<Scaling> all;
  std::map<std::string, std::size_t> places;
  for (const CaseResult& result : cases) {
    const json::value series = sweep_detail(result, "series");
    const double seconds = result.metric("time").value_or(0);
    if (result.status != Status::ok || !series.is_string() || !std::isnormal(seconds) ||
        seconds < 0)
      continue;
    const auto [place, is_new] = places.emplace(series.get_string(), all.size());
    if (is_new) all.push_back({place->first});
    all[place->second].points.push_back({.result = &result,
                                         .ranks = count_of(result, "ranks"),
                                         .threads = count_of(result, "threads"),
                                         .seconds = seconds,
                                         .work = work_of(result)});
  }
  std::erase_if(all, [](const Scaling& scaling) { return scaling.points.size() < 2; });
  for (Scaling& scaling : all) {
    std::ranges::stable_sort(scaling.points, {}, [](const ScalingPoint& point) {
      return std::pair{point.cores(), point.ranks};
    });
    for (ScalingPoint& point : scaling.points) set_speedup(scaling.points.front(), point);
    compare_digests(scaling.points);
    project(scaling);
  }
  return all;
}

void add_scaling(Report& report) {
  report.scaling.clear();
  for (const Scaling& scaling : scalings_of(report.cases)) {
    report.scaling.push_back(scaling_as_json(scaling));
    for (const ScalingPoint& point : scaling.points) {
      CaseResult& result = report.cases[point.result - report.cases.data()];
      result.metrics["scaling_speedup"] = {point.speedup, "1", "higher"};
      result.metrics["efficiency"] = {point.efficiency, "1", "higher"};
      result.details["sweep"].as_object()["digest_held"] = optional_as_json(point.digest_held);
    }
  }
}

}  // namespace fusedstep::results
