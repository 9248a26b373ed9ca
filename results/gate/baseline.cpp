#include <algorithm>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/gate/baseline.hpp>
#include <fusedstep/results/gate/comparison.hpp>
#include <fusedstep/results/text_format.hpp>

namespace fusedstep::results {
namespace {

/// Compares the launches with themselves, and throws unless that passes.
Comparison require_passing(const std::vector<Launch>& launches, bool allow_failed) {
  if (std::ranges::all_of(launches, [](const Launch& launch) { return launch.cases.empty(); }))
    bad_input("cannot pin reports that have no cases");
  Comparison itself = compare(launches, launches,
                              {.relative_to = RelativeTo::automatic, .allow_failed = allow_failed});
  for (const CaseComparison& compared : itself.cases) {
    if (compared.passes) continue;
    bad_input("cannot pin {} ({}){}: {}", compared.name, to_string(compared.outcome),
              compared.outcome == GateOutcome::failed ? " without --allow-failed" : "",
              join_truncated(compared.notes, 1));
  }
  if (!itself.has_evidence())
    bad_input("cannot pin reports in which no case has a digest or a measurement");
  if (itself.exit_code() != 0) {
    bad_input("cannot pin {} without --allow-failed: the run did not finish",
              join_truncated(itself.unfinished));
  }
  return itself;
}

}  // namespace

PinResult pin_baseline(const std::vector<std::string>& paths, OutputFile& out, bool allow_failed,
                       bool allow_planted) {
  std::vector<Launch> launches;
  PlantedReports planted;
  json::array reports;
  for_each_report(list_report_files(paths), [&](const NamedReport& named) {
    launches.push_back(summarize_launch(named, ""));
    planted.add(named.name, launches.back().planted);
    reports.push_back({{"name", named.name}, {"report", to_json(named.report)}});
  });
  if (!planted.empty() && !allow_planted)
    bad_input("cannot pin planted results without --allow-planted: {}", planted.clause());
  if (launches.empty()) bad_input("there is no report in {}", join_truncated(paths));
  PinResult pinned{.reports = launches.size(), .noisy_cases = {}, .planted = planted};
  for (const CaseComparison& compared : require_passing(launches, allow_failed).cases) {
    if (compared.change && compared.change->min_detectable_ratio > 1.25)
      pinned.noisy_cases.push_back(compared.name);
  }
  const std::string text =
      format_json({{"schema", baseline_schema}, {"reports", std::move(reports)}});
  if (std::ssize(text) > max_json_bytes) {
    bad_input("{} make a baseline of over {} MiB, which could not be read; pin fewer",
              pluralize(launches.size(), "report"), max_json_bytes >> 20);
  }
  out.write(text);
  return pinned;
}

}  // namespace fusedstep::results
