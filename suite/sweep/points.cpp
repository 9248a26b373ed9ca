#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>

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

/// The id without what a launch gives it.
std::string series_of(std::string id, int ranks, int threads) {
  for (const std::string& part :
       {fmt::format("/ranks={}", ranks), fmt::format("/threads={}", threads)}) {
    if (const std::size_t at = (id + '/').find(part + '/'); at != std::string::npos)
      id.erase(at, part.size());
  }
  return id;
}

class PointList {
 public:
  PointList(JobOptions job, const std::string& filter) : job_(std::move(job)), filter_(filter) {}

  void add(const PlanEntry& entry, const json::object& given, int ranks, int threads) {
    std::vector<std::string> shown;
    if (entry.threads.size() > 1) shown.emplace_back("threads");
    if (given.contains("workers") || given.contains("groups")) shown.emplace_back("workers");
    const Ranks paper(Ranks::OnPaper{ranks});
    job_.threads = threads;
    Case definition = define_case(Job::on_paper(paper, job_), *entry.kind, given, shown);
    last_ = definition;
    const std::string key = digest_of(series_of(definition.id, ranks, threads) +
                                      results::format_json(definition.params));
    if (!keys_.insert(key).second) return;
    // Two entries may each have one number of threads, and not the same.
    if (threads_.emplace(definition.id, threads).first->second != threads)
      definition.id += fmt::format("/threads={}", threads);
    if (filter_.admits(definition)) {
      std::vector<std::string> inputs = definition.inputs;
      if (given.contains("model")) inputs.push_back(results::plain_text(given.at("model")));
      points_.push_back({entry.kind, ranks, threads, static_cast<int>(points_.size()),
                         definition.id, definition.params, series_of(definition.id, ranks, threads),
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
  std::set<std::string> keys_;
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
