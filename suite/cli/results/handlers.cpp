#include <algorithm>
#include <functional>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/export/export.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/gate/baseline.hpp>
#include <fusedstep/results/gate/comparison_output.hpp>
#include <fusedstep/results/gate/retest.hpp>
#include <fusedstep/results/history/history_output.hpp>
#include <fusedstep/results/page/assets.hpp>
#include <fusedstep/results/page/sections.hpp>
#include <fusedstep/results/store/duplicate_launches.hpp>
#include <fusedstep/results/store/sweep_shares.hpp>
#include <fusedstep/results/sweep/merge.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/results/text_format.hpp>
#include <fusedstep/suite/cli/results/handlers.hpp>

namespace fusedstep::suite {
namespace {

using results::SkipUnreadable;

/// Writes each output with the text that `text_in` returns for its format. Files are written before
/// standard output, so that a closed pipe does not lose them.
void write_outputs(std::vector<Output> outputs, const std::function<std::string(Format)>& text_in) {
  std::ranges::stable_partition(
      outputs, [](const Output& output) { return output.path != results::standard_output; });
  for (const Output& output : outputs) {
    if (output.path == results::standard_output) {
      results::print(text_in(output.format));
    } else {
      results::OutputFile(output.path, output.is_default).write(text_in(output.format));
      print_notice("wrote " + output.path);
    }
  }
}

results::LoadedLaunches load(const ResultRequest& request, const std::vector<std::string>& paths,
                             SkipUnreadable skip) {
  results::LoadedLaunches launches = results::load_launches(paths, request.metric, skip);
  for (const std::string& read_error : launches.read_errors)
    print_notice("warning: going on without " + read_error);
  return launches;
}

results::HistoryOptions history_options(const ResultRequest& request) {
  return {.threshold = request.gate.threshold,
          .relative_to = request.gate.relative_to,
          .by_host = request.by_host};
}

struct JudgedSides {
  results::Comparison comparison;
  std::vector<results::Suspects> suspects = {};  ///< Those that need more launches in turns.
};

JudgedSides compare_sides(const ResultRequest& request, std::vector<results::Launch> base,
                          std::vector<results::Launch> next) {
  // A launch on both sides would dilute the change, so it is kept on one side only: in the base if
  // it is pinned, and otherwise on the new side. No side is left empty.
  std::size_t not_new = base.front().pinned ? remove_duplicates(next, base) : 0;
  if (const std::size_t also_new = remove_duplicates(base, next); also_new > 0)
    print_notice(
        fmt::format("left {} out of the base, being new", results::pluralize(also_new, "report")));
  not_new += remove_duplicates(next, base);
  if (not_new > 0) {
    print_notice(fmt::format("left {} of the base out of the new side",
                             results::pluralize(not_new, "report")));
  }
  results::GateOptions gate = request.gate;
  gate.allow_disjoint = !request.turns.empty();  // A nightly job may have got another plan.
  JudgedSides judged{results::compare(base, next, gate)};
  if (!request.turns.empty()) {
    judged.suspects = apply_retests(judged.comparison, base, next,
                                    results::read_turn_folder(request.turns, request.metric));
  }
  return judged;
}

/// Prints four fields for each kept program that has suspects, each ended by a NUL: its night, a
/// count of the suspects, and the filters for the old and the new program.
void print_suspects(const std::vector<results::Suspects>& all) {
  for (const results::Suspects& suspects : all) {
    for (const std::string& field : {suspects.run_id, results::pluralize(suspects.count, "case"),
                                     suspects.old_filter, suspects.next_filter})
      results::print(field + '\0');
  }
}

int add_to_baseline(const ResultRequest& request) {
  results::OutputFile baseline(request.outputs[0].path, false);
  const auto [added, refused] =
      results::add_new_cases(request.reports, baseline, request.allow_planted);
  print_notice(added.empty() ? fmt::format("no case joined {}", baseline.path())
                             : fmt::format("{} joined the baseline {}: {}",
                                           results::pluralize(added.size(), "new case"),
                                           baseline.path(), results::join_truncated(added)));
  if (!refused.empty()) {
    print_notice("warning: left out for a wrong result, a failure or differing digests: " +
                 results::join_truncated(refused));
  }
  return 0;
}

}  // namespace

void print_notice(std::string_view line) {
  results::print_to_stderr(fmt::format("fusedstep: {}\n", results::printable(line)));
}

int run_compare(const ResultRequest& request) {
  results::LoadedLaunches base = load(request, {request.base}, SkipUnreadable::none);
  const JudgedSides judged = compare_sides(request, std::move(base.all),
                                           load(request, {request.next}, SkipUnreadable::none).all);
  if (request.list_suspects) {
    print_suspects(judged.suspects);
    return 0;
  }
  const results::Comparison& comparison = judged.comparison;
  write_outputs(request.outputs, [&](Format format) {
    if (format == Format::markdown) return format_markdown(comparison);
    if (format == Format::junit) return format_junit(comparison);
    return format == Format::json ? results::format_json(to_json(comparison))
                                  : format_text(comparison);
  });
  return comparison.exit_code();
}

int run_history(const ResultRequest& request) {
  const results::LoadedLaunches launches = load(request, request.reports, SkipUnreadable::all);
  const auto groups = results::find_history(launches.all, history_options(request));
  write_outputs(request.outputs, [&](Format format) {
    return format == Format::json ? results::format_json(to_json(groups, launches.read_errors))
                                  : format_text(groups, launches.read_errors);
  });
  return 0;
}

int run_page(const ResultRequest& request) {
  const results::LoadedLaunches launches =
      load(request, request.reports, SkipUnreadable::in_folders);
  std::optional<results::Comparison> comparison;
  if (!request.base.empty()) {
    results::LoadedLaunches base = load(request, {request.base}, SkipUnreadable::none);
    comparison = compare_sides(request, std::move(base.all),
                               request.next.empty()
                                   ? launches.all
                                   : load(request, {request.next}, SkipUnreadable::none).all)
                     .comparison;
  }
  if (results::assets::chart_library.empty())
    print_notice(
        "warning: this build has no Chart.js, so the page has no charts (see docs/building.md)");
  write_outputs(request.outputs, [&](Format /*html*/) {
    return format_html(compose_page(launches, history_options(request), comparison),
                       results::assets::chart_library);
  });
  return 0;
}

int run_export(const ResultRequest& request) {
  const std::vector<results::ReportFile> files = results::list_report_files(request.reports);
  if (std::ranges::all_of(files, [](const results::ReportFile& file) {
        return !file.named && read_reports(file).empty();
      }))
    results::bad_input("there is no report in {}", results::join_truncated(request.reports));
  write_outputs(request.outputs, [&](Format format) {
    results::Export made = format == Format::csv ? format_csv(files) : format_benchmark(files);
    if (!made.unfinished.empty())
      print_notice(fmt::format("warning: the run of {} did not finish",
                               results::join_truncated(made.unfinished)));
    if (!made.planted.empty()) print_notice("warning: " + made.planted.clause());
    if (!made.wrong_or_failed.empty())
      print_notice("warning: wrong or failed in some launches: " +
                   results::join_truncated(made.wrong_or_failed));
    if (!made.left_out.empty())
      print_notice("warning: left out for want of a time: " +
                   results::join_truncated(made.left_out));
    return std::move(made.text);
  });
  return 0;
}

int run_pin(const ResultRequest& request) {
  if (request.add_new_cases) return add_to_baseline(request);
  results::OutputFile out(request.outputs[0].path, request.outputs[0].is_default);
  const auto [reports, noisy_cases, planted] =
      results::pin_baseline(request.reports, out, request.gate.allow_failed, request.allow_planted);
  print_notice(fmt::format("pinned {} in {}", results::pluralize(reports, "report"), out.path()));
  if (!planted.empty()) print_notice("warning: " + planted.clause());
  if (!noisy_cases.empty()) {
    print_notice(fmt::format(
        "warning: the runs differ so much that a slowdown of 25% would pass in {}; if the level "
        "changed among them, pin only those since",
        results::join_truncated(noisy_cases)));
  }
  return 0;
}

int run_merge(const ResultRequest& request) {
  std::vector<results::NamedReport> shards;
  for (const results::ReportFile& file : results::list_report_files(request.reports)) {
    for (results::NamedReport& named : read_reports(file)) {
      if (!results::is_merged_sweep(named.report)) shards.push_back(std::move(named));
    }
  }
  if (shards.empty())
    results::bad_input("there is no share of a sweep in {}",
                       results::join_truncated(request.reports));
  const results::MergedShards merged = results::merge_shards(shards);
  write_outputs(request.outputs, [&](Format format) {
    if (format == Format::json) return results::format_json(to_json(merged.report));
    try {
      return results::format_sweep(merged.report);
    } catch (const std::exception& error) {
      results::bad_input("a case in {} lacks what its table needs: {}",
                         results::join_truncated(request.reports), error.what());
    }
  });
  results::PlantedReports planted;
  for (const auto& [name, report, pinned] : shards) planted.add(name, planted_flags(report));
  if (!planted.empty()) print_notice("warning: " + planted.clause());
  if (!merged.missing.empty())
    print_notice("the report is not complete; missing or unfinished: share " +
                 results::join_truncated(merged.missing, 20));
  return results::sweep_exit_code(merged.report);
}

}  // namespace fusedstep::suite
