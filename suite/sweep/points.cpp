#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/cases/exchange_options.hpp>
#include <fusedstep/suite/plans/plan_cases.hpp>
#include <fusedstep/suite/sweep/points.hpp>
#include <fusedstep/suite/text.hpp>
#include <fusedstep/suite/text_digest.hpp>

namespace fusedstep::suite {
namespace {

/// Returns the command that runs exactly this case. Each value is in one word with its flag, so
/// that no launcher can take it for a flag of its own.
std::vector<std::string> command_of(const CaseKind& kind, const Arguments& given,
                                    const Case& definition) {
  std::vector<std::string> words;
  for (const std::string_view word : split(kind.name, " ")) words.emplace_back(word);
  for (const Option& option : kind.options) {
    // The command tries files of gradients with every codec, unless it is given one.
    const bool is_needed = option.always_passed ||
                           (option.name == codec_option_name && definition.reads_gradient_files);
    const auto argument = given.find(option.name);
    if (argument == given.end() && !is_needed) continue;
    const OptionValue value =
        argument != given.end() ? argument->second : option.field.get().value();
    const std::string flag = dashed(option.name);
    const std::string text = text_of(value);
    if (text.empty() || text.find('\0') != std::string::npos)
      results::bad_input("{} is empty or has a NUL, which no command can take", option.name);
    const bool* const is_on = std::get_if<bool>(&value);
    words.push_back(is_on != nullptr ? fmt::format("--{}{}", *is_on ? "" : "no-", flag)
                                     : fmt::format("--{}={}", flag, text));
  }
  return words;
}

/// Returns a digest of all that the report records of a case. The paths of its inputs are left out,
/// since the report has digests of their content too.
std::string key_of(const CaseKind& kind, const Case& definition) {
  const std::vector<std::string> paths = input_option_names(kind);
  std::map<std::string, std::string> sorted;
  for (const auto& param : definition.params) {
    if (std::ranges::count(paths, std::string_view(param.key())) == 0)
      sorted[param.key()] = results::format_json(param.value());
  }
  return digest_of(fmt::format("{} {}", kind.name, sorted));
}

/// Collects the points of a plan, each once.
class PointList {
 public:
  PointList(JobOptions job, const std::string& filter) : job_(std::move(job)), filter_(filter) {}

  void add(const PlanEntry& entry, const Arguments& given, int ranks, int threads) {
    job_.threads = threads;
    latest_ = define_case(*entry.kind, given, planned_job(job_, ranks));
    Case& definition = latest_;
    // The points of a series have the same workers unless those follow the ranks. So their names
    // show the workers even at the one point where they equal the ranks.
    const WorkerSource workers = definition.worker_source;
    std::string series = definition.id_parts.text(
        {.shows_ranks = false, .always_shows_workers = workers != WorkerSource::ranks});
    definition.id = definition.id_parts.text(
        {.always_shows_workers = workers == WorkerSource::options,
         .threads = entry.threads.size() > 1 ? std::optional(threads) : std::nullopt});

    const std::string key = key_of(*entry.kind, definition);
    if (!seen_.insert(series + key).second) return;
    // Two entries of a plan may differ only in their threads. The later id then shows them.
    if (threads_.emplace(definition.id, threads).first->second != threads)
      definition.id += fmt::format("/threads={}", threads);
    const std::size_t id_length = definition.id.size();
    if (!filter_.admits(definition)) return;
    series += definition.id.substr(id_length);  // The filter may have added the transport.
    points_.push_back({.kind = entry.kind,
                       .ranks = ranks,
                       .threads = threads,
                       .number = static_cast<int>(points_.size()),
                       .id = definition.id,
                       .params = definition.params,
                       .series = series,
                       .words = command_of(*entry.kind, given, definition),
                       .key = key,
                       .inputs = definition.inputs});
  }

  std::vector<Point> take() {
    filter_.require_any();
    return std::move(points_);
  }

 private:
  JobOptions job_;
  CaseFilter filter_;
  std::map<std::string, int> threads_;  ///< The threads of the first point with each id.
  std::set<std::string> seen_;
  std::vector<Point> points_;
  /// Holding the last case keeps its model and its data in the cache while the next is defined.
  Case latest_;
};

}  // namespace

std::vector<std::string> input_option_names(const CaseKind& kind) {
  std::vector<std::string> names;
  for (const Option& option : kind.options) {
    const OptionType type = option.field.type;
    if (type == OptionType::model || type == OptionType::input_folder) names.push_back(option.name);
  }
  return names;
}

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
    results::with_error_prefix(entry.place, [&] {
      for (const Arguments& given : combinations(entry.axes)) {
        for (const int threads : entry.threads) {
          for (const int ranks : entry.ranks) list.add(entry, given, ranks, threads);
        }
      }
    });
  }
  return list.take();
}

}  // namespace fusedstep::suite
