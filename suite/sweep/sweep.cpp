#include <algorithm>
#include <chrono>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/sweep/merge.hpp>
#include <fusedstep/results/sweep/scaling.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/results/text_format.hpp>
#include <fusedstep/suite/bench/progress.hpp>
#include <fusedstep/suite/bench/save_pacer.hpp>
#include <fusedstep/suite/job/context.hpp>
#include <fusedstep/suite/job/profile.hpp>
#include <fusedstep/suite/job/stop_signal.hpp>
#include <fusedstep/suite/launch/launcher.hpp>
#include <fusedstep/suite/launch/shell_words.hpp>
#include <fusedstep/suite/sweep/launch.hpp>
#include <fusedstep/suite/sweep/resume.hpp>
#include <fusedstep/suite/sweep/sweep.hpp>
#include <fusedstep/suite/text.hpp>
#include <fusedstep/suite/text_digest.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;
using results::bad_input;
using results::CaseResult;
using results::Status;
using Clock = std::chrono::steady_clock;

/// The points of the shard that `--share` selects, and how each is launched.
class ShardPoints {
 public:
  explicit ShardPoints(const SweepRequest& request)
      : request_(request), launcher(request.options.launcher) {
    const SweepOptions& options = request.options;
    for (const Point& point : request.points) {
      if (point.ranks > 1 && has_one_rank_only() && !skips_what_does_not_fit()) {
        bad_input("{} has {} ranks, but {}", point.id, point.ranks,
                  launcher.is_none() && !mpi_library().empty() ? "the launcher is none"
                                                               : "this build has no MPI");
      }
      if (point.shard_among(options.shards) == options.shard) points.push_back(&point);
    }
  }

  /// Returns the result of a point that this machine cannot launch, and nothing for any other.
  std::optional<CaseResult> result_without_launch(const Point& point) const {
    if (!skips_what_does_not_fit()) return std::nullopt;
    const auto ended = [](Status status, const char* why) {
      return CaseResult{"", {}, status, why};
    };
    if (point.ranks > launcher.available_ranks(point.threads))
      return ended(Status::skipped, "there are too few CPUs; --ranks or --threads overrides that");
    if (point.ranks == 1 || !has_one_rank_only()) return std::nullopt;
    if (normalized_name(request_.options.launcher) == "none")
      return ended(Status::skipped, "--launcher none gives a point the CPUs of one rank");
    return ended(Status::failed, "this build has no MPI; give --ranks 1");
  }

  Command command(const Point& point) const {
    const bool on_gpus = request_.job.device.find("gpu") != std::string::npos;
    Command launch = launcher.prefix(point.ranks, point.threads, on_gpus);
    std::vector<std::string>& words = launch.words;
    const auto add = [&](const std::vector<std::string>& more) {
      words.insert(words.end(), more.begin(), more.end());
    };
    words.push_back(own_executable());
    add(point.words);
    add({fmt::format("--threads={}", point.threads)});
    // The sweep has settled "auto", so its own devices replace the flag that it was given.
    std::vector<std::string> flags = request_.options.flags;
    std::erase_if(flags, [](const std::string& flag) { return flag.starts_with("--device="); });
    add({"--device=" + request_.job.device});
    add(flags);
    if (point.kind->role != CaseRole::training) add(request_.options.timing_flags);
    // The points of a tuner would overwrite each other's profile.
    const std::string profile =
        point.kind->role == CaseRole::machine_tuner ? "/dev/null" : request_.profile;
    if (!profile.empty()) add({"--profile=" + profile});
    if (request_.plan_is_built_in) add({"--may-skip"});
    return launch;
  }

 private:
  bool has_one_rank_only() const { return launcher.is_none() || mpi_library().empty(); }
  /// A built-in plan skips the points that do not fit, unless flags ask for ranks or threads.
  bool skips_what_does_not_fit() const {
    return request_.plan_is_built_in && request_.options.ranks.empty() &&
           request_.options.threads.empty();
  }

  const SweepRequest& request_;

 public:
  Launcher launcher;
  std::vector<const Point*> points;
};

json::object sweep_context(const Ranks& ranks, const SweepRequest& request) {
  const SweepOptions& options = request.options;
  std::string all;
  for (const Point& point : request.points) all += point.id + point.key;
  std::set<std::string> flags(options.timing_flags.begin(), options.timing_flags.end());
  flags.insert(options.flags.begin(), options.flags.end());
  json::object context = describe_context(Job::dry_run(ranks, request.job), request.command);
  context["sweep"] = {
      {"plan", request.plan_name},
      {"plan_digest", digest_of(all)},
      {"points", request.points.size()},
      {"share", options.shard},
      {"shares", options.shards},
      {"launches", options.launches},
      {"launcher", options.launcher},
      {"flags", fmt::to_string(fmt::join(flags, " "))},
      {"profile_digest", request.profile.empty() ? "" : read_profile(request.profile).digest()},
      {"launched", false}};
  return context;
}

std::string format_time_left(double seconds) {
  if (seconds < 90) return fmt::format("{:.0f} s", std::max(seconds, 1.0));
  return seconds < 5400 ? fmt::format("{:.0f} min", seconds / 60)
                        : fmt::format("{:.1f} h", seconds / 3600);
}

class Sweep {
 public:
  Sweep(const Ranks& ranks, const SweepRequest& request)
      : ranks_(ranks), request_(request), shard_(request), report_{sweep_context(ranks, request)} {
    shard_.launcher.require_found();
    folder_.emplace(request.out);
    if (!request.resume) return;
    resume_sweep(request.out, shard_.points, report_);
    for (const CaseResult& result : report_.cases) kept_.insert(result.id);
    if (!kept_.empty())
      ranks_.print_from_root(
          fmt::format("keeping {} of {}", results::pluralize(kept_.size(), "point"), request.out));
  }

  ExitCode run() {
    std::vector<const Point*> pending;
    for (const Point* point : shard_.points) {
      if (kept_.contains(point->id)) continue;
      if (const std::optional<CaseResult> result = shard_.result_without_launch(*point)) {
        add(*point, *result, {});
      } else {
        pending.push_back(point);
      }
    }
    total_ = pending.size() * request_.options.launches;
    report_.complete =
        std::ranges::all_of(pending, [&](const Point* point) { return run_point(*point); });
    show_progress(1, 1, "");
    save();
    const bool is_stream = results::is_stream(request_.out);
    if (is_stream) out_.write(results::format_json(to_json(report_)));
    (request_.out == results::standard_output ? results::print_to_stderr
                                              : results::print)(results::format_sweep(report_));
    ranks_.print_from_root("wrote " + request_.out);
    const auto code = static_cast<ExitCode>(results::sweep_exit_code(report_));
    if (report_.complete) return code;
    ranks_.print_from_root(is_stream ? "stopped by a signal"
                                     : "stopped by a signal; go on with --resume");
    return code == ExitCode::wrong ? code : ExitCode::stopped;
  }

 private:
  /// Launches a point as often as asked, and adds its result. Returns false if a signal stopped it.
  bool run_point(const Point& point) {
    const std::size_t end = done_ + request_.options.launches;
    std::vector<CaseResult> launches;
    std::vector<json::object> contexts;
    // The launches end once the point is known not to be right, so that a signal during a further
    // launch cannot lose a wrong result.
    do {
      std::optional<Launched> launched = launch(point);
      if (!launched) return false;
      launches.push_back(std::move(launched->result));
      contexts.push_back(std::move(launched->context));
    } while (done_ < end &&
             results::merge_launches({launches.front(), launches.back()}).status == Status::ok);
    total_ -= end - done_;
    const CaseResult result = results::merge_launches(launches);
    if (result.status != Status::ok) {
      show_progress(1, 1, "");
      ranks_.print_from_root(
          fmt::format("{}: {}: {}", to_string(result.status), point.id, result.reason));
    }
    add(point, result, contexts);
    if (result.status == Status::wrong && !std::exchange(has_saved_wrong_, true)) {
      save();
    } else {
      pacer_.offer(report_.cases.size(), [&] { save(); });
    }
    return true;
  }

  std::optional<Launched> launch(const Point& point) {
    if (stop_was_signalled()) return std::nullopt;
    const std::chrono::duration<double> spent = Clock::now() - start_;
    const double left = spent.count() * static_cast<double>(total_ - done_) /
                        static_cast<double>(std::max<std::size_t>(done_, 1));
    show_progress(
        done_, total_,
        done_ == 0 ? point.id : fmt::format("({} left) {}", format_time_left(left), point.id));
    ++done_;
    std::optional<Launched> launched =
        launch_case(shard_.launcher, shard_.command(point), *folder_, request_.options.timeout);
    if (!launched || launched->context.empty()) return launched;
    CaseResult& result = launched->result;
    if (result.status != Status::wrong && result.param("ranks") != fmt::to_string(point.ranks)) {
      return Launched{{"",
                       {},
                       Status::failed,
                       fmt::format("the launcher made a job of {} ranks, not {}",
                                   result.param("ranks"), point.ranks)}};
    }
    if (result.status == Status::skipped && !request_.plan_is_built_in)
      result.status = Status::failed;
    return launched;
  }

  /// Adds a point's result to the report. `contexts` has one for each launch, which is empty if
  /// that launch left no report.
  void add(const Point& point, const CaseResult& found, const std::vector<json::object>& contexts) {
    CaseResult& result = report_.cases.emplace_back(found);
    result.id = point.id;
    if (result.params.empty()) result.params = point.params;
    std::set<std::string> hosts;
    std::size_t nodes = 0;
    bool oversubscribed = false;
    for (const json::object& context : contexts) {
      if (context.empty()) continue;
      results::merge_launch_context(report_.context, context);
      std::set<std::string> own;
      for (const json::value& rank : context.at("ranks").as_array()) {
        own.emplace(rank.at("host").as_string());
        oversubscribed = oversubscribed || rank.at("oversubscribed") == true;
      }
      nodes = std::max(nodes, own.size());
      hosts.merge(own);
    }
    result.details["sweep"] = {{"point", point.number},
                               {"series", point.series},
                               {"key", point.key},
                               {"launches", contexts.size()},
                               {"nodes", nodes},
                               {"hosts", json::array(hosts.begin(), hosts.end())},
                               {"oversubscribed", oversubscribed}};
  }

  void save() {
    results::finalize_sweep(report_);
    if (!results::is_stream(request_.out)) out_.write(results::format_json(to_json(report_)));
  }

  const Ranks& ranks_;
  const SweepRequest& request_;
  ShardPoints shard_;
  results::Report report_;
  results::OutputFile out_{request_.out, request_.keep_earlier_out};
  std::optional<LaunchFolder> folder_;
  std::set<std::string> kept_;
  SavePacer pacer_;
  bool has_saved_wrong_ = false;
  std::size_t done_ = 0, total_ = 0;  ///< These count launches, not points.
  Clock::time_point start_ = Clock::now();
};

}  // namespace

void print_launches(const SweepRequest& request, bool as_ids) {
  const ShardPoints shard(request);
  if (!request.profile.empty()) read_profile(request.profile);
  std::size_t launched = 0;
  for (const Point* point : shard.points) {
    if (shard.result_without_launch(*point)) continue;
    ++launched;
    results::print(
        results::printable(as_ids ? point->id : quoted_command(shard.command(*point).words)) +
        '\n');
  }
  results::print_to_stderr(fmt::format(
      "fusedstep: {} of {} each, and {} skipped\n", results::pluralize(launched, "point"),
      results::pluralize(request.options.launches, "launch"), shard.points.size() - launched));
}

ExitCode run_sweep(const Ranks& ranks, const SweepRequest& request) {
  allow_oversubscription();  // The report marks a point whose threads share CPUs.
  catch_stop_signals(true);
  return Sweep(ranks, request).run();
}

}  // namespace fusedstep::suite
