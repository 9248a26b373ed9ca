#include <algorithm>
#include <filesystem>
#include <map>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/sweep/merge.hpp>
#include <fusedstep/results/sweep/scaling.hpp>
#include <fusedstep/suite/sweep/resume.hpp>

namespace fusedstep::suite {
namespace {

/// Removes and returns the point that a result is of, or null. Points share a key only if they read
/// copies of one file, and then the id decides.
const Point* take_point(std::multimap<std::string, const Point*>& by_key,
                        const results::CaseResult& result) {
  const auto [first, end] = by_key.equal_range(results::plain_text(sweep_detail(result, "key")));
  if (first == end) return nullptr;
  const auto named =
      std::find_if(first, end, [&](const auto& entry) { return entry.second->id == result.id; });
  return by_key.extract(named != end ? named : first).mapped();
}

}  // namespace

void resume_sweep(const std::string& path, const std::vector<const Point*>& points,
                  results::Report& report) {
  using results::bad_input;
  if (results::is_stream(path)) bad_input("--resume needs --out with a file");
  if (!std::filesystem::exists(path)) return;
  const results::Report earlier = results::read_report(path);
  if (!earlier.context.contains("sweep")) bad_input("cannot resume {}: it is not of a sweep", path);
  const std::string what = results::difference_between_sweeps(earlier.context, report.context);
  if (!what.empty())
    bad_input("cannot resume {}: this sweep differs from that one in {}", path, what);

  std::multimap<std::string, const Point*> by_key;
  for (const Point* point : points) by_key.emplace(point->key, point);
  for (const results::CaseResult& result : earlier.cases) {
    if (result.status != results::Status::ok && result.status != results::Status::wrong) continue;
    const Point* const point = take_point(by_key, result);
    if (point == nullptr) {
      bad_input(
          "cannot resume {}: it would lose {}, which this sweep has not, or has with other "
          "threads or files",
          path, result.id);
    }
    results::CaseResult& kept = report.cases.emplace_back(result);
    kept.id = point->id;
    for (const std::string& file : input_option_names(*point->kind)) {  // Files may have moved.
      if (const auto* place = point->params.if_contains(file)) kept.params[file] = *place;
    }
    kept.details["sweep"].as_object()["point"] = point->number;
    kept.details["sweep"].as_object()["series"] = point->series;
  }
  if (!report.cases.empty()) results::merge_launch_context(report.context, earlier.context);
}

}  // namespace fusedstep::suite
