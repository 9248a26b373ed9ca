#include <algorithm>
#include <set>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/gate/baseline.hpp>
#include <fusedstep/results/gate/comparison.hpp>
#include <fusedstep/results/gate/digests.hpp>
#include <fusedstep/results/gate/pairing.hpp>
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

void require_unplanted(const PlantedReports& planted) {
  if (!planted.empty())
    bad_input("cannot pin planted results without --allow-planted: {}", planted.clause());
}

void write_baseline(json::array reports, OutputFile& out) {
  const std::size_t count = reports.size();
  const std::string text =
      format_json({{"schema", baseline_schema}, {"reports", std::move(reports)}});
  if (std::ssize(text) > max_json_bytes) {
    bad_input("{} make a baseline of over {} MiB, which could not be read; pin fewer",
              pluralize(count, "report"), max_json_bytes >> 20);
  }
  out.write(text);
}

/// Reduces a report to the wanted cases of its `launch`, and to the scaling that they are part of.
void keep_cases(Report& report, const Launch& launch, const std::set<const CaseSummary*>& wanted) {
  std::vector<CaseResult> cases;
  for (std::size_t i = 0; i < report.cases.size(); ++i) {
    if (wanted.contains(&launch.cases[i])) cases.push_back(std::move(report.cases[i]));
  }
  report.cases = std::move(cases);
  const auto is_kept = [&](const json::value& id) {
    return std::ranges::count(report.cases, plain_text(id), &CaseResult::id) > 0;
  };
  json::array scaling;
  for (const json::value& series : report.scaling) {
    if (std::ranges::any_of(Node(series, launch.name + ": scaling").at("cases").list(), is_kept))
      scaling.push_back(series);
  }
  report.scaling = std::move(scaling);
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
  if (!allow_planted) require_unplanted(planted);
  if (launches.empty()) bad_input("there is no report in {}", join_truncated(paths));
  PinResult pinned{.reports = launches.size(), .noisy_cases = {}, .planted = planted};
  for (const CaseComparison& compared : require_passing(launches, allow_failed).cases) {
    if (compared.change && compared.change->min_detectable_ratio > 1.25)
      pinned.noisy_cases.push_back(compared.name);
  }
  write_baseline(std::move(reports), out);
  return pinned;
}

AddedCases add_new_cases(const std::vector<std::string>& paths, OutputFile& baseline,
                         bool allow_planted) {
  const json::value document = read_json(baseline.path());
  const Node top(document, baseline.path());
  require_schema(top, baseline_schema);
  const std::vector<Launch> base = load_launches({baseline.path()}, "", SkipUnreadable::none).all;
  std::vector<NamedReport> reports;
  std::vector<Launch> launches;
  for_each_report(list_report_files(paths), [&](const NamedReport& named) {
    reports.push_back(named);
    launches.push_back(summarize_launch(named, ""));
  });
  if (launches.empty()) bad_input("there is no report in {}", join_truncated(paths));

  AddedCases result;
  std::set<const CaseSummary*> joining;
  const std::vector<CasePair> pairs = pair_cases(base, launches);
  const std::vector<DigestCheck> digests = check_digests(pairs, base);
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    const CasePair& pair = pairs[i];
    const auto is_ok = [](const CaseSummary* one) { return one->status == Status::ok; };
    const auto ran = [](const CaseSummary* one) { return one->status != Status::skipped; };
    if (std::ranges::any_of(pair.base, is_ok) || std::ranges::none_of(pair.next, ran)) continue;
    const auto is_faulty = [&](const CaseSummary* one) { return ran(one) && !is_ok(one); };
    const bool is_sound = digests[i].change.empty() && std::ranges::none_of(pair.next, is_faulty);
    (is_sound ? result.added : result.refused).push_back(pair.name);
    if (is_sound) joining.insert(pair.next.begin(), pair.next.end());
  }
  if (joining.empty()) return result;

  json::array all = top.at("reports").list();
  PlantedReports planted;
  for (std::size_t i = 0; i < reports.size(); ++i) {
    Report& report = reports[i].report;
    keep_cases(report, launches[i], joining);
    if (report.cases.empty()) continue;
    planted.add(reports[i].name, launches[i].planted);
    all.push_back({{"name", reports[i].name}, {"report", to_json(report)}});
  }
  if (!allow_planted) require_unplanted(planted);
  write_baseline(std::move(all), baseline);
  return result;
}

}  // namespace fusedstep::results
