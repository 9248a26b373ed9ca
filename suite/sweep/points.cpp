#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/bench/check.hpp>
#include <fusedstep/suite/plans/plan_cases.hpp>
#include <fusedstep/suite/sweep/points.hpp>
#include <fusedstep/suite/text.hpp>
#include <fusedstep/suite/text_digest.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;

/// A value shares its word with its flag, so that no launcher can take it for one of its own.
std::vector<std::string> words_of(const CaseKind& kind, const json::object& given) {
  std::vector<std::string> words;
  for (const std::string_view word : split(kind.name, " ")) words.emplace_back(word);
  for (const Parameter& parameter : kind.parameters) {
    // Left to itself, a command takes several of these.
    const bool is_needed = parameter.name == "bytes" || parameter.name == "op" ||
                           (parameter.name == "codec" && given.contains("grads"));
    if (!given.contains(parameter.name) && !is_needed) continue;
    const json::value& value =
        given.contains(parameter.name) ? given.at(parameter.name) : parameter.fallback;
    const std::string name = dashed(parameter.name);
    const std::string text = results::plain_text(value);
    if (text.empty() || text.find('\0') != std::string::npos)
      results::bad_input("{} is empty or has a NUL, which no command can take", parameter.name);
    words.push_back(value.is_bool() ? fmt::format("--{}{}", value.get_bool() ? "" : "no-", name)
                                    : fmt::format("--{}={}", name, text));
  }
  return words;
}

std::string without_part(std::string id, std::string_view name, const json::value& value) {
  const std::string part = fmt::format("/{}={}", name, results::plain_text(value));
  if (const std::size_t at = (id + '/').rfind(part + '/'); at != std::string::npos)
    id.erase(at, part.size());
  return id;
}

/// The id without what a launch gives it. A training's default number of workers is the same in all
/// points, although an id leaves it out where it equals the ranks.
std::string series_of(const PlanEntry& entry, const json::object& given, const Case& definition,
                      int ranks, int threads) {
  std::string series = without_part(definition.id, "ranks", ranks);
  series = without_part(series, "threads", threads);
  if (!entry.kind->trains || given.contains("workers")) return series;
  const json::value& workers = definition.params.at("workers");
  return fmt::format("{}/workers={}", without_part(series, "workers", workers),
                     results::plain_text(workers));
}

/// A digest of all that defines a case, without the paths of files whose content it has.
std::string key_of(const CaseKind& kind, json::object params) {
  if (params.contains("model_digest") || params.contains("shapes")) {
    params.erase("model");
    params.erase("grads");
  }
  if (params.contains("data_digest")) params.erase("data");
  std::map<std::string, std::string> sorted;
  for (const auto& member : params) sorted[member.key()] = results::format_json(member.value());
  return digest_of(fmt::format("{} {}", kind.name, sorted));
}

class PointList {
 public:
  PointList(JobOptions job, const std::string& filter) : job_(std::move(job)), filter_(filter) {}

  void add(const PlanEntry& entry, const json::object& given, int ranks, int threads) {
    std::vector<std::string> shown;
    if (entry.threads.size() > 1) shown.emplace_back("threads");
    if (given.contains("workers") ? given.at("workers") != "ranks" : given.contains("groups"))
      shown.emplace_back("workers");
    const Ranks dry_run(Ranks::DryRun{ranks});
    job_.threads = threads;
    Case definition = define_case(Job::dry_run(dry_run, job_), *entry.kind, given, shown);
    last_ = definition;
    const std::string key = key_of(*entry.kind, definition.params);
    if (!seen_.insert(series_of(entry, given, definition, ranks, threads) + key).second) return;
    // Two entries may each have one number of threads, and not the same.
    if (threads_.emplace(definition.id, threads).first->second != threads)
      definition.id += fmt::format("/threads={}", threads);
    if (filter_.admits(definition)) {
      std::vector<std::string> inputs = definition.inputs;
      if (given.contains("model")) inputs.push_back(results::plain_text(given.at("model")));
      points_.push_back({entry.kind, ranks, threads, static_cast<int>(points_.size()),
                         definition.id, definition.params,
                         series_of(entry, given, definition, ranks, threads),
                         words_of(*entry.kind, given), key, inputs});
    }
  }

  std::vector<Point> take() {
    filter_.require_any();
    return std::move(points_);
  }

 private:
  JobOptions job_;
  CaseFilter filter_;
  std::map<std::string, int> threads_;
  std::set<std::string> seen_;
  std::vector<Point> points_;
  Case last_;  ///< Never run. It keeps its model and data loaded for the next.
};

}  // namespace

std::vector<Point> points_of(Plan plan, const JobOptions& job, const SweepOptions& sweep,
                             const std::string& filter) {
  for (PlanEntry& entry : plan.entries) {
    if (!sweep.ranks.empty()) entry.ranks = sweep.ranks;
    if (!sweep.threads.empty()) entry.threads = sweep.threads;
    if (entry.ranks.empty()) entry.ranks = {1};
    if (entry.threads.empty()) entry.threads = {std::max(threads_from_environment(), 1)};
  }
  plan.require_small_enough();
  PointList list(job, filter);
  for (const PlanEntry& entry : plan.entries) {
    results::at_place(entry.place, [&] {
      for (const json::object& given : entry.combinations()) {
        for (const int threads : entry.threads) {
          for (const int ranks : entry.ranks) list.add(entry, given, ranks, threads);
        }
      }
    });
  }
  return list.take();
}

}  // namespace fusedstep::suite
