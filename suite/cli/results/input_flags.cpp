#include <fusedstep/results/units.hpp>
#include <fusedstep/suite/cli/results/input_flags.hpp>
#include <fusedstep/suite/flags.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

results::RelativeTo parse_relative_to(const std::string& text) {
  using results::RelativeTo;
  const std::string name = normalized_name(text) == "native" ? "baseline" : normalized_name(text);
  for (const RelativeTo relative_to :
       {RelativeTo::none, RelativeTo::limit, RelativeTo::baseline, RelativeTo::automatic}) {
    if (name == to_string(relative_to)) return relative_to;
  }
  results::bad_input("--relative-to: unknown choice '{}'; choose from none, limit, baseline, auto",
                     text);
}

/// Adds the flags that say what counts as a change.
void add_change_flags(CLI::App& app, ResultRequest& request) {
  add_text(app, "--threshold", "SHARE",
           "The least change that counts, such as 5% (the default) or 0.05",
           [&](const std::string& text) {
             request.gate.threshold = results::parse_share(text, "--threshold");
           });
  add_text(app, "--relative-to", "NAME",
           "Divide each time by that of its limit, its baseline, or with auto the steadier",
           [&](const std::string& text) { request.gate.relative_to = parse_relative_to(text); });
  add_text(app, "--metric", "NAME", "Follow this metric, and not the time",
           [&](const std::string& name) { request.metric = normalized_name(name); });
}

void add_gate_flags(CLI::App& app, results::GateOptions& gate) {
  add_text(app, "--noise", "SHARE",
           fmt::format("Between launches, where they are too few to show it (default {:.3g}%)",
                       100 * gate.noise),
           [&](const std::string& text) { gate.noise = results::parse_share(text, "--noise"); });
  app.add_flag("--allow-failed", gate.allow_failed,
               "Pass cases that failed, and runs that did not finish");
  app.add_flag("--allow-missing", gate.allow_missing, "Pass cases that only the base has");
  app.add_flag("--allow-unchecked", gate.allow_unchecked,
               "Pass cases that ran with -c 0, though the base has their digest");
}

/// Returns the flag --turns.
CLI::Option* add_turn_flags(CLI::App& app, ResultRequest& request) {
  add_text(app, "--machine-threshold", "SHARE",
           "With --turns, the slowdown that fails even if it is the machine's (default 100%)",
           [&](const std::string& text) {
             request.gate.machine_threshold = results::parse_share(text, "--machine-threshold");
           });
  return add_path(app, "--turns", "FOLDER",
                  "Also judge the launches in turns that scripts/nightly has made: NIGHT/.gate",
                  request.turns);
}

void add_by_host_flag(CLI::App& app, ResultRequest& request) {
  app.add_flag("--by-host", request.by_host, "Keep each host's history apart");
}

}  // namespace

void add_report_paths(CLI::App& app, ResultRequest& request) {
  app.add_option("reports", request.reports, "Reports, or folders of them")->required();
}

void add_compare_flags(CLI::App& app, ResultRequest& request) {
  app.add_option("base", request.base, "A report, a folder of them, or a pinned baseline")
      ->required();
  app.add_option("new", request.next, "Likewise")->required();
  add_change_flags(app, request);
  add_gate_flags(app, request.gate);
  CLI::Option* const turns = add_turn_flags(app, request);
  // Only scripts/nightly has a use for this, so the help leaves it out.
  app.add_flag("--suspects", request.list_suspects)->needs(turns)->group("");
}

void add_pin_flags(CLI::App& app, ResultRequest& request) {
  add_report_paths(app, request);
  app.add_flag("--allow-failed", request.gate.allow_failed,
               "Pin failed cases and unfinished runs too");
  app.add_flag("--add", request.add_new_cases,
               "Keep the baseline as it is, and add only the cases for which it has no result");
  app.add_flag("--allow-planted", request.allow_planted,
               "Pin reports that were made with --plant-fault, --plant-slowdown or --slow-rank");
}

void add_history_flags(CLI::App& app, ResultRequest& request) {
  add_report_paths(app, request);
  add_change_flags(app, request);
  add_by_host_flag(app, request);
}

void add_page_flags(CLI::App& app, ResultRequest& request) {
  add_report_paths(app, request);
  CLI::Option* const base =
      add_path(app, "--base", "PATH", "Also show the gate, against this", request.base);
  add_path(app, "--new", "PATH", "What the gate judges (default: all the reports)", request.next)
      ->needs(base);
  add_change_flags(app, request);
  add_gate_flags(app, request.gate);
  add_turn_flags(app, request)->needs(base);
  add_by_host_flag(app, request);
}

void validate_flags(const ResultRequest& request) {
  if (request.gate.relative_to != results::RelativeTo::none && !request.metric.empty() &&
      request.metric != "time") {
    results::bad_input("--relative-to divides times, so it does not go with --metric {}",
                       request.metric);
  }
}

}  // namespace fusedstep::suite
