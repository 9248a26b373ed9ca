#include <algorithm>
#include <atomic>
#include <future>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/redact.hpp>
#include <fusedstep/results/store/launches.hpp>
#include <fusedstep/results/store/shared_launches.hpp>
#include <fusedstep/results/store/split_launches.hpp>
#include <fusedstep/results/words.hpp>

namespace fusedstep::results {
namespace {

Launches load_file(const ReportFile& file, const std::string& metric) {
  Launches found;
  try {
    std::vector<NamedReport> reports = read_reports(file);
    for (std::size_t i = 0; i < reports.size(); ++i) {
      const Fingerprint fingerprint = fingerprint_of(reports[i].report);
      const auto add = [&](const NamedReport& named) {
        Launch& launch = found.all.emplace_back(launch_of(named, metric));
        launch.file = file;
        launch.index = i;
        launch.fingerprint = fingerprint;
      };
      // Of any other metric, a sweep keeps only the median.
      if (metric.empty() || metric == "time") {
        split_launches(std::move(reports[i]), add);
      } else {
        add(reports[i]);
      }
    }
  } catch (const std::invalid_argument& error) {
    found.faults.push_back(without_home(error.what()));
  }
  return found;
}

std::vector<Launches> load_files(const std::vector<ReportFile>& files, const std::string& metric) {
  // Others work on a login node too.
  constexpr std::size_t most_threads = 8;
  constexpr std::size_t files_for_a_thread = 16;
  const auto threads = std::min<std::size_t>(
      {most_threads, files.size() / files_for_a_thread, std::thread::hardware_concurrency()});
  std::vector<Launches> each(files.size());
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

void require_metric(const std::vector<Launch>& launches, const std::string& metric,
                    const std::string& place) {
  bool any_ok = false;
  for (const Launch& launch : launches) {
    for (const Reading& reading : launch.readings) {
      if (reading.metric == metric) return;
      any_ok = any_ok || reading.status == Status::ok;
    }
  }
  if (any_ok) bad_input("no case in {} has a metric '{}' above 0", place, metric);
}

}  // namespace

Launch launch_of(const NamedReport& named, const std::string& metric) {
  const Report& report = named.report;
  Launch launch{.name = named.name,
                .started = report.about("started"),
                .run_id = report.about("run_id"),
                .complete = report.complete,
                .facts = facts_of(report.context),
                .pinned = named.pinned};
  const std::string seed = report.about("seed");
  launch.readings.reserve(report.cases.size());
  for (const CaseResult& result : report.cases) {
    // A sweep leaves each of the points that disagree with the status of its own launches.
    const bool disagrees =
        result.status == Status::ok && member_at(result.details, "sweep/digest_held") == false;
    launch.readings.push_back(
        disagrees ? reading_of({result.id, result.params, Status::wrong,
                                "the digest did not hold across the sweep's ranks and threads"},
                               seed, metric)
                  : reading_of(result, seed, metric));
    launch.readings.back().run_id = launch.run_id;
  }
  return launch;
}

Launches load_launches(const std::vector<std::string>& paths, const std::string& metric,
                       Forgive forgive) {
  const std::vector<ReportFile> files = list_report_files(paths);
  std::vector<Launches> each = load_files(files, metric);
  Launches launches;
  for (std::size_t i = 0; i < files.size(); ++i) {
    std::ranges::move(each[i].all, std::back_inserter(launches.all));
    if (each[i].faults.empty()) continue;
    if (forgive == Forgive::none || (forgive == Forgive::those_in_folders && files[i].named))
      bad_input("{}", each[i].faults[0]);
    launches.faults.push_back(each[i].faults[0]);
  }
  if (launches.all.empty()) {
    const char* hint = files.empty() ? "" : "; a baseline counts only if it is named itself";
    bad_input("there is no report in {}{}{}", some_of(paths), launches.faults.empty() ? hint : ": ",
              some_of(launches.faults));
  }
  if (!metric.empty()) require_metric(launches.all, metric, some_of(paths));
  std::ranges::stable_sort(launches.all, {}, &Launch::started);
  return launches;
}

}  // namespace fusedstep::results
