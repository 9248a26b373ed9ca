#include <algorithm>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/gate/baseline.hpp>
#include <fusedstep/results/gate/comparison.hpp>
#include <fusedstep/results/words.hpp>

namespace fusedstep::results {
namespace {

/// Returns their comparison with themselves.
Comparison require_sound(const std::vector<Launch>& launches, bool allow_failed) {
  if (std::ranges::all_of(launches, [](const Launch& launch) { return launch.readings.empty(); }))
    bad_input("cannot pin reports that have no cases");
  Comparison itself =
      compare(launches, launches, {.scale = Scale::steadier, .allow_failed = allow_failed});
  for (const Judged& judged : itself.cases) {
    if (judged.passes) continue;
    bad_input("cannot pin {} ({}){}: {}", judged.name, to_string(judged.verdict),
              judged.verdict == Verdict::failed ? " without --allow-failed" : "",
              some_of(judged.notes, 1));
  }
  if (!itself.has_evidence())
    bad_input("cannot pin reports in which no case has a digest or a measurement");
  if (itself.exit_code() != 0) {
    bad_input("cannot pin {} without --allow-failed: the run did not finish",
              some_of(itself.unfinished));
  }
  return itself;
}

}  // namespace

Pinned pin_baseline(const std::vector<std::string>& paths, const std::string& out,
                    bool allow_failed) {
  std::vector<Launch> launches;
  json::array reports;
  for (const ReportFile& file : list_report_files(paths)) {
    for (const NamedReport& named : read_reports(file)) {
      launches.push_back(launch_of(named, ""));
      reports.push_back({{"name", named.name}, {"report", to_json(named.report)}});
    }
  }
  if (launches.empty()) bad_input("there is no report in {}", some_of(paths));
  Pinned pinned{launches.size(), {}};
  for (const Judged& judged : require_sound(launches, allow_failed).cases) {
    if (judged.shift && judged.shift->least_visible > 1.25) pinned.unsteady.push_back(judged.name);
  }
  const std::string text =
      format_json({{"schema", baseline_schema}, {"reports", std::move(reports)}});
  if (std::ssize(text) > most_json_bytes) {
    bad_input("{} make a baseline of over {} MiB, which could not be read; pin fewer",
              counted(launches.size(), "report"), most_json_bytes >> 20);
  }
  write_file(out, text);
  return pinned;
}

}  // namespace fusedstep::results
