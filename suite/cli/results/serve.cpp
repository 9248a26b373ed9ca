#include <algorithm>
#include <filesystem>
#include <functional>
#include <map>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/export/export.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/gate/baseline.hpp>
#include <fusedstep/results/gate/comparison_output.hpp>
#include <fusedstep/results/history/history_output.hpp>
#include <fusedstep/results/outputs.hpp>
#include <fusedstep/results/page/assets.hpp>
#include <fusedstep/results/page/topics.hpp>
#include <fusedstep/results/store/shared_launches.hpp>
#include <fusedstep/results/sweep/merge.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/results/words.hpp>
#include <fusedstep/suite/cli/results/request.hpp>
#include <fusedstep/suite/cli/results/serve.hpp>
#include <fusedstep/suite/job/failure.hpp>

namespace fusedstep::suite {
namespace {

namespace fs = std::filesystem;
using results::Forgive;

void tell(std::string_view line) {
  results::print_aside(fmt::format("fusedstep: {}\n", results::printable(line)));
}

results::OutputKind output_kind_of(const std::string& command) {
  using results::OutputKind;
  static const std::map<std::string, OutputKind> kinds{
      {"compare", OutputKind::comparison}, {"pin", OutputKind::baseline},
      {"merge", OutputKind::merged_sweep}, {"history", OutputKind::history},
      {"report", OutputKind::page},        {"export", OutputKind::exported}};
  return kinds.at(command);
}

void require_safe_outputs(const ResultRequest& request) {
  std::vector<fs::path> targets;
  for (const Output& output : request.outputs) {
    results::require_replaceable(output.path, output_kind_of(request.command),
                                 output.is_default ? "the default --out" : "--out");
    if (results::is_stream(output.path)) continue;
    if (output.is_default) results::keep_earlier_files(output.path);
    targets.push_back(fs::weakly_canonical(fs::absolute(output.path)));
    if (std::ranges::count(targets, targets.back()) > 1)
      results::bad_input("--out {} is given twice", output.path);
  }
}

/// Files come first, so a reader that leaves early does not cost them.
void write_outputs(std::vector<Output> outputs, const std::function<std::string(Format)>& text_in) {
  std::ranges::stable_partition(
      outputs, [](const Output& output) { return output.path != results::standard_output; });
  for (const Output& output : outputs) {
    if (output.path == results::standard_output) {
      results::print(text_in(output.format));
    } else {
      results::write_file(output.path, text_in(output.format));
      tell("wrote " + output.path);
    }
  }
}

results::Launches load(const ResultRequest& request, const std::vector<std::string>& paths,
                       Forgive forgive) {
  results::Launches launches = results::load_launches(paths, request.metric, forgive);
  for (const std::string& fault : launches.faults) tell("warning: going on without " + fault);
  return launches;
}

results::HistoryOptions history_options(const ResultRequest& request) {
  return {request.gate.threshold, request.gate.scale, request.by_host};
}

results::Comparison gate(const ResultRequest& request, std::vector<results::Launch> base,
                         std::vector<results::Launch> next) {
  // A launch that is on both sides would hide what is new, so it is kept on one: in the base if it
  // has been pinned, and otherwise on the new side. No side is left without launches.
  std::size_t not_new = base.front().pinned ? drop_shared(next, base) : 0;
  if (const std::size_t shared = drop_shared(base, next); shared > 0)
    tell(fmt::format("left {} out of the base, being new", results::counted(shared, "report")));
  not_new += drop_shared(next, base);
  if (not_new > 0) {
    tell(fmt::format("left {} of the base out of the new side",
                     results::counted(not_new, "report")));
  }
  return results::compare(base, next, request.gate);
}

int serve_compare(const ResultRequest& request) {
  results::Launches base = load(request, {request.base}, Forgive::none);
  const results::Comparison comparison =
      gate(request, std::move(base.all), load(request, {request.next}, Forgive::none).all);
  write_outputs(request.outputs, [&](Format format) {
    if (format == Format::markdown) return format_markdown(comparison);
    if (format == Format::junit) return format_junit(comparison);
    return format == Format::json ? results::format_json(to_json(comparison))
                                  : format_text(comparison);
  });
  return comparison.exit_code();
}

void serve_history(const ResultRequest& request) {
  const results::Launches launches = load(request, request.reports, Forgive::all);
  const auto groups = results::find_history(launches.all, history_options(request));
  write_outputs(request.outputs, [&](Format format) {
    return format == Format::json ? results::format_json(to_json(groups, launches.faults))
                                  : format_text(groups, launches.faults);
  });
}

void serve_report(const ResultRequest& request) {
  const results::Launches launches = load(request, request.reports, Forgive::those_in_folders);
  std::optional<results::Comparison> comparison;
  if (!request.base.empty()) {
    results::Launches base = load(request, {request.base}, Forgive::none);
    comparison = gate(
        request, std::move(base.all),
        request.next.empty() ? launches.all : load(request, {request.next}, Forgive::none).all);
  }
  if (results::assets::chart_library.empty())
    tell("warning: this build has no Chart.js, so the page has no charts (see docs/building.md)");
  write_outputs(request.outputs, [&](Format /*html*/) {
    return format_html(compose_page(launches, history_options(request), comparison),
                       results::assets::chart_library);
  });
}

void serve_export(const ResultRequest& request) {
  const std::vector<results::ReportFile> files = results::list_report_files(request.reports);
  if (std::ranges::all_of(files, [](const results::ReportFile& file) {
        return !file.named && read_reports(file).empty();
      }))
    results::bad_input("there is no report in {}", results::some_of(request.reports));
  write_outputs(request.outputs, [&](Format format) {
    results::Export made = format == Format::csv ? format_csv(files) : format_benchmark(files);
    if (!made.unfinished.empty())
      tell(fmt::format("warning: the run of {} did not finish", results::some_of(made.unfinished)));
    if (!made.unsound.empty())
      tell("warning: wrong or failed in some launches: " + results::some_of(made.unsound));
    if (!made.left_out.empty())
      tell("warning: left out for want of a time: " + results::some_of(made.left_out));
    return std::move(made.text);
  });
}

void serve_pin(const ResultRequest& request) {
  const std::string& out = request.outputs[0].path;
  const auto [reports, unsteady] =
      results::pin_baseline(request.reports, out, request.gate.allow_failed);
  tell(fmt::format("pinned {} in {}", results::counted(reports, "report"), out));
  if (!unsteady.empty()) {
    tell(fmt::format(
        "warning: the runs differ so much that a slowdown of 25% would pass in {}; if the level "
        "changed among them, pin only those since",
        results::some_of(unsteady)));
  }
}

int serve_merge(const ResultRequest& request) {
  std::vector<results::NamedReport> shares;
  for (const results::ReportFile& file : results::list_report_files(request.reports)) {
    for (results::NamedReport& named : read_reports(file)) {
      if (!results::is_merged_sweep(named.report)) shares.push_back(std::move(named));
    }
  }
  if (shares.empty())
    results::bad_input("there is no share of a sweep in {}", results::some_of(request.reports));
  const results::MergedShares merged = results::merge_shares(shares);
  write_outputs(request.outputs, [&](Format format) {
    if (format == Format::json) return results::format_json(to_json(merged.report));
    try {
      return results::format_sweep(merged.report);
    } catch (const std::exception& error) {
      results::bad_input("a case in {} lacks what its table needs: {}",
                         results::some_of(request.reports), error.what());
    }
  });
  if (!merged.lacking.empty())
    tell("the report is not complete; missing or unfinished: share " +
         results::some_of(merged.lacking, 20));
  return results::sweep_exit_code(merged.report);
}

int serve(const ResultRequest& request) {
  if (!request.answer.empty()) {
    results::print(request.answer);
    return 0;
  }
  require_safe_outputs(request);
  if (request.command == "compare") return serve_compare(request);
  if (request.command == "merge") return serve_merge(request);
  if (request.command == "history") serve_history(request);
  if (request.command == "report") serve_report(request);
  if (request.command == "export") serve_export(request);
  if (request.command == "pin") serve_pin(request);
  return 0;
}

}  // namespace

int serve_results(int argc, const char* const* argv) {
  try {
    return serve(parse_result_request(argc, argv));
  } catch (const std::exception& error) {
    const SharedFailure failure = classify(error);
    tell(fmt::format("error: {}", failure.what()));
    return static_cast<int>(failure.code());
  }
}

}  // namespace fusedstep::suite
