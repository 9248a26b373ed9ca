#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/results/files.hpp>
#include <fusedstep/results/units.hpp>
#include <fusedstep/suite/cli/results/request.hpp>
#include <fusedstep/suite/flags.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

using results::bad_input;

struct FormatName {
  Format format;
  std::string_view name, ending;
};

constexpr FormatName as_table{Format::table, "table", ".txt"},
    as_json{Format::json, "json", ".json"};

/// The first is the default for standard output.
std::vector<FormatName> formats_of(std::string_view command) {
  if (command == "export")
    return {{Format::csv, "csv", ".csv"}, {Format::benchmark, "gbench", ".json"}};
  if (command == "history") return {as_table, as_json};
  return {
      as_table, as_json, {Format::markdown, "markdown", ".md"}, {Format::junit, "junit", ".xml"}};
}

/// Where the output goes, and in which formats.
class OutputFlags {
 public:
  void add_to(CLI::App& app) {
    std::vector<std::string> names;
    std::vector<std::string> endings;
    for (const FormatName& format : formats_of(app.get_name())) {
      names.emplace_back(format.name);
      endings.emplace_back(format.ending);
    }
    add_text(app, "--format", "NAME",
             fmt::format("{}; of --out, or else of standard output", fmt::join(names, ", ")),
             [this](const std::string& name) { format_ = folded(name); });
    app.add_option("--out", paths_,
                   fmt::format("Write there, as its ending says: {}. May be repeated",
                               fmt::join(endings, ", ")))
        ->type_name("FILE")
        ->allow_extra_args(false);
    if (app.get_name() != "export") app.add_flag("--json", json_, "As --format json");
  }

  std::vector<Output> settle(std::string_view command) const {
    const std::vector<FormatName> formats = formats_of(command);
    const bool is_chosen = json_ || !format_.empty();
    const Format usual = json_ ? Format::json : formats[0].format;
    const Format shown = format_.empty() ? usual : named(formats);
    if (json_ && shown != Format::json) bad_input("give either --json or --format {}", format_);
    std::vector<Output> outputs;
    for (const std::string& path : paths_) {
      const auto by_ending = std::ranges::find_if(
          formats, [&](const FormatName& format) { return folded(path).ends_with(format.ending); });
      Format format = command == "export" ? Format::csv : Format::json;
      if (by_ending != formats.end()) format = by_ending->format;
      outputs.push_back({is_chosen ? shown : format, path == "-"
                                                         ? std::string(results::standard_output)
                                                         : checked_path("--out", path)});
    }
    if (outputs.empty()) return {{shown, std::string(results::standard_output)}};
    const bool is_taken = std::ranges::count(outputs, results::standard_output, &Output::path) > 0;
    if (command != "export" && !is_taken)
      outputs.push_back({Format::table, std::string(results::standard_output)});
    return outputs;
  }

 private:
  Format named(const std::vector<FormatName>& formats) const {
    static const std::map<std::string, std::string_view> other_names{
        {"text", "table"}, {"benchmark", "gbench"}, {"google_benchmark", "gbench"}};
    const std::string_view wanted =
        other_names.contains(format_) ? other_names.at(format_) : format_;
    std::vector<std::string_view> names;
    for (const auto& [format, name, ending] : formats) {
      if (wanted == name || wanted == ending.substr(1)) return format;
      names.push_back(name);
    }
    bad_input("unknown format '{}'; choose from {}", format_, fmt::join(names, ", "));
  }

  std::string format_;
  bool json_ = false;
  std::vector<std::string> paths_;
};

results::Scale parse_scale(const std::string& text) {
  using results::Scale;
  const std::string name = folded(text) == "native" ? "baseline" : folded(text);
  for (const Scale scale : {Scale::none, Scale::limit, Scale::baseline, Scale::steadier}) {
    if (name == to_string(scale)) return scale;
  }
  bad_input("--relative-to: unknown choice '{}'; choose from none, limit, baseline, auto", text);
}

void add_change_flags(CLI::App& app, ResultRequest& request) {
  add_text(app, "--threshold", "SHARE",
           "The least change that counts, such as 5% (the default) or 0.05",
           [&](const std::string& text) {
             request.gate.threshold = results::parse_share(text, "--threshold");
           });
  add_text(app, "--relative-to", "NAME",
           "Divide each time by that of its limit, its baseline, or with auto the steadier",
           [&](const std::string& text) { request.gate.scale = parse_scale(text); });
  add_text(app, "--metric", "NAME", "Follow this metric, and not the time",
           [&](const std::string& name) { request.metric = folded(name); });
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

void add_flags(CLI::App& app, ResultRequest& request, OutputFlags& outputs, std::string& file) {
  const std::string& command = app.get_name();
  if (command == "compare") {
    app.add_option("base", request.base, "A report, a folder of them, or a pinned baseline")
        ->required();
    app.add_option("new", request.next, "Likewise")->required();
  } else {
    app.add_option("reports", request.reports, "Reports, or folders of them")->required();
  }
  if (command == "pin") {
    add_path(app, "--out", "FILE",
             "The baseline to write or replace (default fusedstep-baseline.json)", file);
    app.add_flag("--allow-failed", request.gate.allow_failed,
                 "Pin failed cases and unfinished runs too");
  } else if (command == "merge") {
    add_path(app, "--out", "FILE",
             "The whole sweep's report (default fusedstep-sweep.json); - for standard output",
             file);
  } else if (command == "report") {
    add_path(app, "--out", "FILE",
             "The page (default fusedstep-report.html); - for standard output", file);
    CLI::Option* const base =
        add_path(app, "--base", "PATH", "Also show the gate, against this", request.base);
    add_path(app, "--new", "PATH", "What the gate judges (default: all the reports)", request.next)
        ->needs(base);
  } else {
    outputs.add_to(app);
  }
  if (command == "pin" || command == "merge" || command == "export") return;
  add_change_flags(app, request);
  if (command != "history") add_gate_flags(app, request.gate);
  if (command != "compare")
    app.add_flag("--by-host", request.by_host, "Keep each host's history apart");
}

}  // namespace

ResultRequest parse_result_request(int argc, const char* const* argv) {
  ResultRequest request;
  OutputFlags outputs;
  std::string file;
  CLI::App app("Compares, follows, shows and exports reports.", "fusedstep");
  app.require_subcommand(1);
  for (const ResultCommand& entry : result_commands) {
    CLI::App& command = *app.add_subcommand(std::string(entry.name), std::string(entry.help));
    command.footer(fmt::format("Example:\n  fusedstep {}", entry.example));
    command.preparse_callback(
        [&request, &entry](std::size_t /*left*/) { request.command = entry.name; });
    add_flags(command, request, outputs, file);
  }
  request.answer = parse_flags(app, argc, argv, request.command);
  if (!request.answer.empty()) return request;
  if (request.gate.scale != results::Scale::none && !request.metric.empty() &&
      request.metric != "time")
    bad_input("--relative-to divides times, so it does not go with --metric {}", request.metric);

  if (file == "-") file = results::standard_output;
  const auto file_or = [&](Format format, const char* usual) {
    return Output{format, file.empty() ? usual : file, file.empty()};
  };
  if (request.command == "pin") {
    request.outputs = {file_or(Format::json, "fusedstep-baseline.json")};
  } else if (request.command == "merge") {
    request.outputs = {file_or(Format::json, "fusedstep-sweep.json")};
    if (file != results::standard_output)
      request.outputs.push_back({Format::table, std::string(results::standard_output)});
  } else if (request.command == "report") {
    request.outputs = {file_or(Format::html, "fusedstep-report.html")};
  } else {
    request.outputs = outputs.settle(request.command);
  }
  return request;
}

}  // namespace fusedstep::suite
