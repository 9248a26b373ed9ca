#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <map>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/sweep/merge.hpp>
#include <fusedstep/results/sweep/scaling.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/results/words.hpp>
#include <fusedstep/suite/bench/check.hpp>
#include <fusedstep/suite/bench/progress.hpp>
#include <fusedstep/suite/bench/save_pacer.hpp>
#include <fusedstep/suite/job/context.hpp>
#include <fusedstep/suite/job/profile.hpp>
#include <fusedstep/suite/job/stop_signal.hpp>
#include <fusedstep/suite/launch/launcher.hpp>
#include <fusedstep/suite/launch/process.hpp>
#include <fusedstep/suite/sweep/launch.hpp>
#include <fusedstep/suite/sweep/sweep.hpp>
#include <fusedstep/suite/text_digest.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;
using results::bad_input;
using results::CaseResult;
using results::Status;
using Clock = std::chrono::steady_clock;

/// The points of one share, and how each is launched.
class SharePoints {
 public:
  explicit SharePoints(const SweepRequest& request)
      : request_(request), launcher(request.options.launcher) {
    const SweepOptions& options = request.options;
    for (const Point& point : request.points) {
      if (point.ranks > 1 && is_alone() && !fits_itself()) {
        bad_input("{} has {} ranks, but {}", point.id, point.ranks,
                  launcher.is_none() && !mpi_library().empty() ? "the launcher is none"
                                                               : "this build has no MPI");
      }
      if (point.share_among(options.shares) == options.share) points.push_back(&point);
    }
  }

  /// Empty if the point is to be launched.
  std::string skip_reason(const Point& point) const {
    if (!fits_itself()) return "";
    if (point.ranks > 1 && is_alone()) return "several ranks need MPI and a launcher";
    if (point.ranks <= launcher.ranks_at_hand(point.threads)) return "";
    return "there are too few CPUs; --ranks or --threads overrides that";
  }

  std::vector<std::string> command(const Point& point) const {
    std::vector<std::string> words = launcher.prefix(point.ranks, point.threads);
    const auto add = [&](const std::vector<std::string>& more) {
      words.insert(words.end(), more.begin(), more.end());
    };
    words.push_back(own_program());
    add(point.words);
    add({fmt::format("--threads={}", point.threads)});
    add(request_.options.flags);
    if (!point.kind->trains) add(request_.options.timing_flags);
    // The points of a tuner would overwrite each other's profile.
    const std::string profile = point.kind->writes_profile() ? "/dev/null" : request_.profile;
    if (!profile.empty()) add({"--profile=" + profile});
    return words;
  }

 private:
  bool is_alone() const { return launcher.is_none() || mpi_library().empty(); }
  bool fits_itself() const {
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
  json::object context = describe_context(Job::on_paper(ranks, request.job), request.command);
  context["sweep"] = {
      {"plan", request.plan_name},
      {"plan_digest", digest_of(all)},
      {"points", request.points.size()},
      {"share", options.share},
      {"shares", options.shares},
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
      : ranks_(ranks), request_(request), share_(request), report_{sweep_context(ranks, request)} {
    share_.launcher.require_found();
    folder_.emplace(request.out);
    if (request.resume) keep_earlier_points();
  }

  ExitCode run() {
    std::vector<const Point*> due;
    for (const Point* point : share_.points) {
      if (kept_.contains(point->id)) continue;
      if (const std::string reason = share_.skip_reason(*point); !reason.empty()) {
        add(*point, {{"", {}, Status::skipped, reason}});
      } else {
        due.push_back(point);
      }
    }
    total_ = due.size() * request_.options.launches;
    report_.complete =
        std::ranges::all_of(due, [&](const Point* point) { return run_point(*point); });
    show_progress(1, 1, "");
    save();
    const bool is_stream = results::is_stream(request_.out);
    if (is_stream) results::write_file(request_.out, results::format_json(to_json(report_)));
    (request_.out == results::standard_output ? results::print_aside
                                              : results::print)(results::format_sweep(report_));
    ranks_.tell("wrote " + request_.out);
    if (report_.complete) return static_cast<ExitCode>(results::sweep_exit_code(report_));
    ranks_.tell(is_stream ? "stopped by a signal" : "stopped by a signal; go on with --resume");
    return ExitCode::stopped;
  }

 private:
  /// A wrong point stays too, since a second try could hide it.
  void keep_earlier_points() {
    const std::string& path = request_.out;
    if (results::is_stream(path)) bad_input("--resume needs --out with a file");
    if (!std::filesystem::exists(path)) return;
    const results::Report earlier = results::read_report(path);
    if (!earlier.context.contains("sweep"))
      bad_input("cannot resume {}: it is not of a sweep", path);
    const std::string what = results::difference_between_sweeps(earlier.context, report_.context);
    if (!what.empty())
      bad_input("cannot resume {}: this sweep differs from that one in {}", path, what);
    std::map<std::string, const Point*> by_key;
    for (const Point* point : share_.points) by_key[point->key] = point;
    for (const CaseResult& result : earlier.cases) {
      if (result.status != Status::ok && result.status != Status::wrong) continue;
      const auto found = by_key.find(results::plain_text(results::sweep_detail(result, "key")));
      if (found == by_key.end()) {
        bad_input(
            "cannot resume {}: it would lose {}, which this sweep has not, or has with other "
            "threads or files",
            path, result.id);
      }
      const Point& point = *found->second;
      if (!kept_.insert(point.id).second) continue;
      CaseResult& kept = report_.cases.emplace_back(result);
      kept.id = point.id;
      kept.details["sweep"].as_object()["point"] = point.number;
    }
    if (!kept_.empty()) results::adopt_context(report_.context, earlier.context);
    ranks_.tell(fmt::format("keeping {} of {}", results::counted(kept_.size(), "point"), path));
  }

  /// Returns whether the sweep goes on.
  bool run_point(const Point& point) {
    const std::size_t end = done_ + request_.options.launches;
    std::vector<CaseResult> launches;
    Launched last{{}};
    while (done_ < end && last.result.status == Status::ok) {
      const std::optional<Launched> launched = launch(point);
      if (!launched) return false;
      last = *launched;
      launches.push_back(last.result);
    }
    total_ -= end - done_;
    last.result = results::merge_launches(launches);
    if (last.was_refused && request_.plan_is_built_in) last.result.status = Status::skipped;
    if (last.result.status != Status::ok) {
      show_progress(1, 1, "");
      ranks_.tell(
          fmt::format("{}: {}: {}", to_string(last.result.status), point.id, last.result.reason));
    }
    add(point, last, launches.size());
    pacer_.offer(report_.cases.size(), [&] { save(); });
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
        launch_case(share_.command(point), *folder_, request_.options.timeout);
    if (launched && !launched->context.empty() &&
        launched->result.param("ranks") != fmt::to_string(point.ranks)) {
      return Launched{{"",
                       {},
                       Status::failed,
                       fmt::format("the launcher made a job of {} ranks, not {}",
                                   launched->result.param("ranks"), point.ranks)}};
    }
    return launched;
  }

  void add(const Point& point, const Launched& launched, std::size_t launches = 0) {
    CaseResult& result = report_.cases.emplace_back(launched.result);
    result.id = point.id;
    if (result.params.empty()) result.params = point.params;
    std::set<std::string> hosts;
    bool oversubscribed = false;
    if (!launched.context.empty()) {
      results::adopt_context(report_.context, launched.context);
      for (const json::value& rank : launched.context.at("ranks").as_array()) {
        hosts.emplace(rank.at("host").as_string());
        oversubscribed = oversubscribed || rank.at("oversubscribed") == true;
      }
    }
    result.details["sweep"] = {{"point", point.number},
                               {"series", point.series},
                               {"key", point.key},
                               {"launches", launches},
                               {"hosts", json::array(hosts.begin(), hosts.end())},
                               {"oversubscribed", oversubscribed}};
  }

  void save() {
    results::settle_sweep(report_);
    if (!results::is_stream(request_.out))
      results::write_file(request_.out, results::format_json(to_json(report_)));
  }

  const Ranks& ranks_;
  const SweepRequest& request_;
  SharePoints share_;
  results::Report report_;
  std::optional<LaunchFolder> folder_;
  std::set<std::string> kept_;
  SavePacer pacer_;
  std::size_t done_ = 0, total_ = 0;  ///< Launches.
  Clock::time_point start_ = Clock::now();
};

}  // namespace

void print_launches(const SweepRequest& request, bool as_ids) {
  const SharePoints share(request);
  if (!request.profile.empty()) read_profile(request.profile);
  std::size_t launched = 0;
  for (const Point* point : share.points) {
    if (!share.skip_reason(*point).empty()) continue;
    ++launched;
    results::print(results::printable(as_ids ? point->id : quoted_command(share.command(*point))) +
                   '\n');
  }
  results::print_aside(fmt::format(
      "fusedstep: {} of {} each, and {} skipped\n", results::counted(launched, "point"),
      results::counted(request.options.launches, "launch"), share.points.size() - launched));
}

ExitCode run_sweep(const Ranks& ranks, const SweepRequest& request) {
  allow_oversubscription();  // A point whose threads share CPUs is marked.
  catch_stop_signals(true);
  return Sweep(ranks, request).run();
}

}  // namespace fusedstep::suite
