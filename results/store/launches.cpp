#include <algorithm>
#include <atomic>
#include <future>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/planted.hpp>
#include <fusedstep/results/redact.hpp>
#include <fusedstep/results/store/duplicate_launches.hpp>
#include <fusedstep/results/store/launches.hpp>
#include <fusedstep/results/store/split_launches.hpp>
#include <fusedstep/results/text_format.hpp>

namespace fusedstep::results {
namespace {

LoadedLaunches load_file(const ReportFile& file, const std::string& metric) {
  LoadedLaunches found;
  try {
    std::vector<NamedReport> reports = read_reports(file);
    for (std::size_t i = 0; i < reports.size(); ++i) {
      const Fingerprint fingerprint = fingerprint_of(reports[i].report);
      const auto add = [&](const NamedReport& named) {
        Launch& launch = found.all.emplace_back(summarize_launch(named, metric));
        launch.file = file;
        launch.index = i;
        launch.fingerprint = fingerprint;
      };
      // A sweep keeps each launch's time, but of other metrics only the median.
      if (metric.empty() || metric == "time") {
        split_launches(std::move(reports[i]), add);
      } else {
        add(reports[i]);
      }
    }
  } catch (const std::invalid_argument& error) {
    found.read_errors.push_back(without_home(error.what()));
  }
  return found;
}

std::vector<LoadedLaunches> load_files(const std::vector<ReportFile>& files,
                                       const std::string& metric) {
  // These commands often run on a login node, which other users need too.
  constexpr std::size_t max_readers = 8;
  constexpr std::size_t files_for_a_thread = 16;
  const auto threads = std::min<std::size_t>(
      {max_readers, files.size() / files_for_a_thread, std::thread::hardware_concurrency()});
  std::vector<LoadedLaunches> each(files.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < files.size(); i = next++)
      each[i] = load_file(files[i], metric);
  };
  std::vector<std::future<void>> helpers;
  for (std::size_t i = 1; i < threads; ++i) helpers.push_back(std::async(work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
  return each;
}

void remove_repeated_sweeps(std::vector<Launch>& launches) {
  // The launches of one report follow one another.
  std::vector<const SweepPoints*> reports;
  std::vector<std::size_t> report_of;
  for (std::size_t i = 0; i < launches.size(); ++i) {
    if (i == 0 || launches[i].file.id != launches[i - 1].file.id ||
        launches[i].index != launches[i - 1].index)
      reports.push_back(&launches[i].fingerprint.sweep);
    report_of.push_back(reports.size() - 1);
  }
  const std::vector<bool> repeated = find_repeated_sweeps(reports);
  std::vector<Launch> kept;
  for (std::size_t i = 0; i < launches.size(); ++i) {
    if (!repeated[report_of[i]]) kept.push_back(std::move(launches[i]));
  }
  launches = std::move(kept);
}

void require_metric(const std::vector<Launch>& launches, const std::string& metric,
                    const std::string& place) {
  bool any_ok = false;
  for (const Launch& launch : launches) {
    for (const CaseSummary& summary : launch.cases) {
      if (summary.metric == metric) return;
      any_ok = any_ok || summary.status == Status::ok;
    }
  }
  if (any_ok) bad_input("no case in {} has a metric '{}' above 0", place, metric);
}

}  // namespace

Launch summarize_launch(const NamedReport& named, const std::string& metric) {
  const Report& report = named.report;
  Launch launch{.name = named.name,
                .started = report.context_text("started"),
                .run_id = report.context_text("run_id"),
                .complete = report.complete,
                .fields = flatten_context(report.context),
                .pinned = named.pinned,
                .planted = planted_flags(report)};
  const std::string seed = report.context_text("seed");
  launch.cases.reserve(report.cases.size());
  for (const CaseResult& result : report.cases) {
    // If a sweep's digest depends on the ranks or threads, its points still have the status `ok`.
    // They count as wrong here.
    const bool disagrees =
        result.status == Status::ok && member_at(result.details, "sweep/digest_held") == false;
    launch.cases.push_back(
        disagrees ? summarize_case({result.id, result.params, Status::wrong,
                                    "the digest did not hold across the sweep's ranks and threads"},
                                   seed, metric)
                  : summarize_case(result, seed, metric));
    launch.cases.back().run_id = launch.run_id;
  }
  return launch;
}

LoadedLaunches load_launches(const std::vector<std::string>& paths, const std::string& metric,
                             SkipUnreadable skip) {
  const std::vector<ReportFile> files = list_report_files(paths);
  std::vector<LoadedLaunches> each = load_files(files, metric);
  LoadedLaunches launches;
  for (std::size_t i = 0; i < files.size(); ++i) {
    std::ranges::move(each[i].all, std::back_inserter(launches.all));
    if (each[i].read_errors.empty()) continue;
    if (skip == SkipUnreadable::none || (skip == SkipUnreadable::in_folders && files[i].named))
      bad_input("{}", each[i].read_errors[0]);
    launches.read_errors.push_back(each[i].read_errors[0]);
  }
  if (launches.all.empty()) {
    const char* hint = files.empty() ? "" : "; a baseline counts only if it is named itself";
    bad_input("there is no report in {}{}{}", join_truncated(paths),
              launches.read_errors.empty() ? hint : ": ", join_truncated(launches.read_errors));
  }
  remove_repeated_sweeps(launches.all);
  if (!metric.empty()) require_metric(launches.all, metric, join_truncated(paths));
  std::ranges::stable_sort(launches.all, {}, &Launch::started);
  return launches;
}

}  // namespace fusedstep::results
